--- CLAPS: contrastive learning against an imposter and towards a distant target.
---
---     loss = α KL(H_mid) + β (NCE(z_y; z_imp) + NCE(z_dist; z_imp))
local jo = require("jostle")
local contrastive, options = jo.contrastive, jo.options

---@class jo.ClapsOptions
---@field preset? "default"|"released" "released" follows the authors' code
---@field task? "translation"|"summarization"|"question_generation" which of its scripts
---@field without? "negative"|"positive" an ablation: no imposter, or no distant target
---@field tau? number 0.1
---@field epsilon? number the imposter's step: 3
---@field eta? number each step of the distant target: 3
---@field alpha? jo.Schedule the KL term's weight: 1
---@field beta? jo.Schedule each contrastive term's weight: 1
---@field pos_tau? number the distant-target term's temperature; `tau` by default
---@field detach_perturbed? boolean the perturbed states do not train the decoder
---@field leak_inner_grads? boolean the inner losses train the projection and the output matrix
---@field norm? "token"|"sequence" what has a step of the given length
---@field exclude_positive? boolean from the denominators
---@field pos_imposter? boolean false keeps the imposter out of the distant-target term
---@field reduction? "mean"|"sum"
---@field perturb_unscaled? boolean work on states from before T5's output scaling
---@field negative_group? integer take negatives from groups of this many rows
---@field all_processes? boolean take negatives from the micro-batches of every process
---@field imposter? boolean false leaves the imposter out
---@field distant? boolean false leaves the distant target and the KL out
---@field weight? jo.Schedule of the whole
---@field name? string

local RULES = {
  tau = options.positive(0.1),
  epsilon = options.number(3, 0),
  eta = options.number(3, 0),
  alpha = jo.schedule.rule(1),
  beta = jo.schedule.rule(1),
  pos_tau = options.positive(),
  detach_perturbed = options.boolean(false),
  leak_inner_grads = options.boolean(false),
  norm = options.one_of("token", { "token", "sequence" }),
  exclude_positive = options.boolean(false),
  pos_imposter = options.boolean(true),
  reduction = options.one_of("mean", { "mean", "sum" }),
  perturb_unscaled = options.boolean(false),
  negative_group = options.integer(nil, 1),
  all_processes = options.boolean(),
  imposter = options.boolean(true),
  distant = options.boolean(true),
  weight = jo.schedule.rule(1),
}

local RELEASED = { alpha = 0, beta = 0.5, pos_tau = 1, detach_perturbed = true }
local RELEASED_TASKS = {
  translation = { epsilon = 3, leak_inner_grads = true },
  summarization = { epsilon = 1, leak_inner_grads = true },
  question_generation = { epsilon = 1 },
}
local ABLATIONS = { negative = "imposter", positive = "distant" }

-- There is no `per`: each term has its own count, which `reduction` sets.
local ALL_OPTIONS = options.merge(RULES, {
  preset = options.one_of("default", { "default", "released" }),
  task = options.one_of("translation", options.sorted_keys(RELEASED_TASKS)),
  without = options.one_of(nil, options.sorted_keys(ABLATIONS)),
  name = options.string(),
})

local function with_preset(given, chosen)
  local released, task = chosen.preset == "released", RELEASED_TASKS[chosen.task]
  given = options.merge(given)
  if chosen.without then given[ABLATIONS[chosen.without]] = false end
  given.preset, given.task, given.without = nil, nil, nil
  return options.merge(
    released and RELEASED or nil,
    released and task or { epsilon = task.epsilon },
    given
  )
end

--- What the released code adds by not clearing the inner losses' gradients.
local function add_leaks(sums, step, space, H_mid)
  local M, H, batch = step.encoder_states:detach(), step.decoder_states:detach(), step.batch
  sums.leaked_nce = space.nce(space.pool(M, batch.source), space.pool(H, batch.target))
  local detached = not H_mid:on_tape()
  sums.leaked_kl = detached and sums.kl or step.model:kl(H, H_mid:detach(), { fixed_p = true })
end

local function loss(s, step, head)
  local M, H, source, target =
    step.encoder_states, step.decoder_states, step.batch.source, step.batch.target
  local space = contrastive.space(step.model, head, s)
  local xi, NCE, sums, logged = space.pool, space.nce, {}, {}
  local function step_ratio(moved)
    return { contrastive.step_ratios(moved, H):sum(), H:size(1) }
  end

  local z_x, z_y, z_imp = xi(M, source), xi(H, target), nil
  logged.accuracy = { contrastive.retrieved(z_x, z_y), source.size }
  if s.imposter then
    local H_imp = space.imposter(step)
    z_imp, logged.imposter_ratio = xi(H_imp, target), step_ratio(H_imp)
  end
  sums.negative = NCE(z_x, z_y, { negative = z_imp })
  if not s.distant then return sums, logged end

  local trains_W = s.alpha ~= 0 or s.leak_inner_grads
  local H_dist, KL, H_mid =
    space.distant_target(step, { anchor = z_x, fixed_output = not trains_W })
  local against = { others = z_y, negative = s.pos_imposter and z_imp or nil, tau = s.pos_tau }
  sums.kl, sums.positive = KL, NCE(z_x, xi(H_dist, target), against)
  logged.distant_ratio = step_ratio(H_dist)
  if s.leak_inner_grads then add_leaks(sums, step, space, H_mid) end
  return sums, logged
end

local MODEST_RATIO, EXCESSIVE_RATIO = 0.2, 2 -- The published radii give the first on `tiny`.

--- A step much longer than the state that it starts from leaves nothing of that state.
local function warn_of_long_steps(s, name, row)
  local advice, longest = {}, 0
  for _, step in ipairs { { "epsilon", ".imposter_ratio" }, { "eta", ".distant_ratio" } } do
    local radius, ratio = step[1], row[name .. step[2]] or 0
    if ratio > EXCESSIVE_RATIO then
      advice[#advice + 1] = ("%s = %.2g"):format(radius, s[radius] * MODEST_RATIO / ratio)
      longest = math.max(longest, ratio)
    end
  end
  local message = "its steps are up to %.1f times as long as the states, which turns them into "
    .. "noise; for steps of a fifth of a state, set %s"
  return advice[1] and message:format(longest, table.concat(advice, " and "))
end

local UNTRAINED_ACCURACY, HEAVY_BETA = 0.15, 0.5

--- On Multi30k from scratch, β = 1 gave a tenth of the BLEU of β = 0.1.
local function warn_of_heavy_start(beta, weight, row)
  local is_untrained = row.step == 1 and (row["nll.accuracy"] or 1) < UNTRAINED_ACCURACY
  beta = type(beta) == "number" and type(weight) == "number" and beta * weight or 0
  local message = "at beta = %g its terms can keep an untrained model from learning its targets;"
    .. " set beta = 0.1 or less"
  return is_untrained and beta >= HEAVY_BETA and message:format(beta) or nil
end

--- The CLAPS terms, without the likelihood. The right radii depend on the model: watch
--- `claps.imposter_ratio` and `claps.distant_ratio`, the steps' lengths over the states' norms.
---
---     recipe = { jo.loss.nll {}, jo.claps { preset = "released", task = "translation" } }
---@param given? jo.ClapsOptions
---@return jo.Ingredient
return function(given)
  local chosen = options.read("jo.claps", given, ALL_OPTIONS)
  local s, ingredient = jo.method("jo.claps", "claps", with_preset(given, chosen), RULES)
  local function term(weight, per)
    return { weight = weight, per = s.reduction == "sum" and "update" or per }
  end
  local claps = ingredient {
    auxiliary = true,
    reads_likelihood = true,
    terms = {
      kl = term("alpha", "token"),
      negative = term("beta", "sentence"),
      positive = term("beta", "sentence"),
      leaked_nce = term(nil, "sentence"),
      leaked_kl = term(nil, "token"),
    },
    init = function(model)
      return { projection = jo.nn.linear(model.width, model.width) }
    end,
    loss = function(step, head)
      return loss(s, step, head)
    end,
  }
  function claps.warn(row)
    if not (s.imposter or s.distant) then return nil end -- The naive loss has no radii or β.
    return warn_of_long_steps(s, claps.name, row) or warn_of_heavy_start(s.beta, claps.weight, row)
  end
  -- The terms' counts were fixed above, so `run:set` must not seem to change them.
  claps.rules = options.merge(RULES, { reduction = options.one_of(nil, { s.reduction }) })
  return claps
end

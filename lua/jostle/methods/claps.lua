--- CLAPS: contrastive learning against an imposter and towards a distant target.
---
---     loss = α KL(H_mid) + β (NCE(z_y; z_imp) + NCE(z_dist; z_imp))
local jo = require("jostle")
local start = require("jostle.methods.start")
local contrastive, options = jo.contrastive, jo.options

--- Other readings of the method, and what the authors' code does. The presets set them.
---@class jo.ClapsVariants
---@field task? "translation"|"summarization"|"question_generation" which of the authors' scripts a preset follows
---@field pos_tau? number the distant-target term's temperature; `tau` by default
---@field detach_perturbed? boolean the perturbed states do not train the decoder
---@field leak_inner_grads? boolean the inner losses train the projection and the output matrix
---@field norm? "token"|"sequence" what has a step of the given length
---@field exclude_positive? boolean from the denominators
---@field pos_imposter? boolean false keeps the imposter out of the distant-target term
---@field reduction? "mean"|"sum"
---@field perturb_unscaled? boolean work on states from before T5's output scaling

---@class jo.ClapsOptions: jo.ClapsVariants
---@field preset? "default"|"published"|"released" "published" follows the authors' presentation, and "released" their code
---@field near? number the imposter's step, as a share of each state's length: 0.05
---@field far? number the distant target's step away, likewise: 0.7
---@field epsilon? number the imposter's step as a length, instead of `near`
---@field eta? number the distant target's step away and its step back as a length, instead of `far`
---@field tau? number 0.1
---@field alpha? jo.Schedule the KL term's weight: 0
---@field beta? jo.Schedule each contrastive term's weight: 0.1
---@field start? number only the head learns until the model gets this share of its target tokens right: 0.4
---@field imposter? boolean|"fluent" false leaves it out; "fluent" decodes it from moved encoder states
---@field distant? boolean false leaves the distant target and the KL out
---@field without? "negative"|"positive" the authors' names for those two ablations
---@field negative_group? integer take negatives from groups of this many rows
---@field all_processes? boolean take negatives from the micro-batches of every process
---@field weight? jo.Schedule of the whole
---@field name? string

local RADIUS = options.number(nil, 0)
local RULES = {
  near = RADIUS,
  far = RADIUS,
  epsilon = RADIUS,
  eta = RADIUS,
  tau = options.positive(0.1),
  alpha = jo.schedule.rule(),
  beta = jo.schedule.rule(),
  start = options.fraction(),
  imposter = options.one_of(true, { true, false, "fluent" }),
  distant = options.boolean(true),
  negative_group = options.integer(nil, 1),
  all_processes = options.boolean(),
  weight = jo.schedule.rule(1),

  pos_tau = options.positive(),
  detach_perturbed = options.boolean(false),
  leak_inner_grads = options.boolean(false),
  norm = options.one_of("token", { "token", "sequence" }),
  exclude_positive = options.boolean(false),
  pos_imposter = options.boolean(true),
  reduction = options.one_of("mean", { "mean", "sum" }),
  perturb_unscaled = options.boolean(false),
}

local PRESETS = {
  default = { near = 0.05, far = 0.7, alpha = 0, beta = 0.1, start = start.RULE.default },
  published = { eta = 3, alpha = 1, beta = 1 },
  released = { eta = 3, alpha = 0, beta = 0.5, pos_tau = 1, detach_perturbed = true },
}
local TASKS = {
  translation = { epsilon = 3, leak_inner_grads = true },
  summarization = { epsilon = 1, leak_inner_grads = true },
  question_generation = { epsilon = 1 },
}
local ABLATIONS = { negative = "imposter", positive = "distant" }
local RIVALS = { near = "epsilon", epsilon = "near", far = "eta", eta = "far" }

-- There is no `per`: each term has its own count, which `reduction` sets.
local ALL_OPTIONS = options.merge(RULES, {
  preset = options.one_of("default", options.sorted_keys(PRESETS)),
  task = options.one_of("translation", options.sorted_keys(TASKS)),
  without = options.one_of(nil, options.sorted_keys(ABLATIONS)),
  name = options.string(),
})
for key, value in pairs(PRESETS.default) do
  ALL_OPTIONS[key] = options.merge(RULES[key], { default = value }) -- for help to show
end

--- The given options over their preset's, and those that were left to Jostle's defaults.
local function with_preset(given, chosen)
  local preset, task, open = chosen.preset, TASKS[chosen.task], {}
  given = options.merge(given)
  if chosen.without then given[ABLATIONS[chosen.without]] = false end
  given.preset, given.task, given.without = nil, nil, nil
  local of_task = { published = { epsilon = task.epsilon }, released = task }
  local s = options.merge(PRESETS[preset], of_task[preset], given)
  for key, rival in pairs(RIVALS) do
    jo.check(not (given[key] and given[rival]), "jo.claps: give %s or %s, not both", key, rival)
    if given[rival] then s[key] = nil end
  end
  for key in pairs(preset == "default" and options.merge(PRESETS.default, RIVALS) or {}) do
    open[key] = not (given[key] or given[RIVALS[key]]) or nil
  end
  return s, open
end

--- What the released code adds by not clearing the inner losses' gradients.
local function add_leaks(sums, step, space, H_mid)
  local M, H, batch = step.encoder_states:detach(), step.decoder_states:detach(), step.batch
  sums.leaked_nce = space.nce(space.pool(M, batch.source), space.pool(H, batch.target))
  local detached = not H_mid:on_tape()
  sums.leaked_kl = detached and sums.kl or step.model:kl(H, H_mid:detach(), { fixed_p = true })
end

local function longest_sentence(side)
  local longest = 0
  for i = 1, side.size do
    longest = math.max(longest, #side:sentence(i) - 1)
  end
  return longest
end

--- The imposter's sentence vectors, and how far each state was moved over its length.
local function pooled_imposter(s, step, space, xi)
  if s.imposter == "fluent" then
    local how = { near = s.near, max_length = longest_sentence(step.batch.target) }
    local texts, M_imp = contrastive.fluent_imposter(step, how)
    local pass = step:forward { target = texts, encoder_states = M_imp }
    return xi(pass.decoder_states, texts), contrastive.step_ratios(M_imp, step.encoder_states)
  end
  local H_imp = space.imposter(step)
  return xi(H_imp, step.batch.target), contrastive.step_ratios(H_imp, step.decoder_states)
end

local function loss(s, step, head, eased)
  local M, H, source, target =
    step.encoder_states, step.decoder_states, step.batch.source, step.batch.target
  local space = contrastive.space(step.model, head, s)
  local NCE, sums, logged = space.nce, {}, {}
  local function xi(states, side)
    return space.pool(eased(states), side)
  end
  local function mean(ratios)
    return { ratios:sum(), ratios:size(1) }
  end

  local z_x, z_y, z_imp = xi(M, source), xi(H, target), nil
  logged.accuracy = { contrastive.retrieved(z_x, z_y), source.size }
  if s.imposter then
    local ratios
    z_imp, ratios = pooled_imposter(s, step, space, xi)
    logged.imposter_ratio = mean(ratios)
  end
  sums.negative = NCE(z_x, z_y, { negative = z_imp })
  if not s.distant then return sums, logged end

  local trains_W = s.alpha ~= 0 or s.leak_inner_grads
  local H_dist, KL, H_mid =
    space.distant_target(step, { anchor = z_x, steps = 0, fixed_output = not trains_W })
  local against = { others = z_y, negative = s.pos_imposter and z_imp or nil, tau = s.pos_tau }
  sums.kl, sums.positive = eased(KL), NCE(z_x, xi(H_dist, target), against)
  logged.distant_ratio = mean(contrastive.step_ratios(H_dist, H))
  if s.leak_inner_grads then add_leaks(sums, step, space, H_mid) end
  return sums, logged
end

--- The CLAPS terms, without the likelihood. The defaults suit new and pretrained models alike.
---
---     recipe = { jo.loss.nll {}, jo.claps {} }
---@param given? jo.ClapsOptions
---@return jo.Ingredient
return function(given)
  local chosen, open = with_preset(given, options.read("jo.claps", given, ALL_OPTIONS))
  local s, ingredient = jo.method("jo.claps", "claps", chosen, RULES)
  local message = "jo.claps: a fluent imposter's radius is a share; give near, not epsilon"
  jo.check(s.imposter ~= "fluent" or not (given or {}).epsilon, message)
  local function term(weight, per)
    return { weight = weight, per = s.reduction == "sum" and "update" or per }
  end
  local claps = ingredient(start.late(s, {
    open = open,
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
    loss = function(step, head, eased)
      return loss(s, step, head, eased)
    end,
  }))
  -- The terms' counts were fixed above, so `run:set` must not seem to change them.
  claps.rules = options.merge(RULES, { reduction = options.one_of(nil, { s.reduction }) })
  -- Nor a share, where a length overrides it.
  claps.rules.near = not s.epsilon and RADIUS or nil
  claps.rules.far = not s.eta and RADIUS or nil
  return claps
end

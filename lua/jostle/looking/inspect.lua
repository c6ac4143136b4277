--- `jo.inspect`: what a model's imposters and distant targets decode to.
local autograd = require("jostle.autograd")
local batch = require("jostle.data.batch")
local changes = require("jostle.looking.changes")
local contrastive = require("jostle.methods.contrastive")
local functions = require("jostle.functions")
local listing = require("jostle.looking.listing")
local log = require("jostle.log")
local options = require("jostle.options")
local probe = require("jostle.looking.probe")
local view = require("jostle.looking.inspect_view")

--- A pair, at one radius of the imposter and one of the distant target.
---@class jo.InspectedRow
---@field index integer the pair's line in its corpus
---@field source string
---@field reference string
---@field prediction string the model's own output
---@field forced string the likeliest token at each place, given the reference before it
---@field imposter string the same, read from the imposter's states
---@field distant string the same, read from the distant target's
---@field epsilon number
---@field eta number
---@field logp number of the reference
---@field imposter_logp number
---@field distant_logp number
---@field cosine number between the pooled source and the pooled target
---@field imposter_cosine number
---@field distant_cosine number
---@field step_ratio number the imposter's step over the states' norm, averaged over tokens
---@field distant_step_ratio number
---@field imposter_changed number the share of words in which it differs from `forced`
---@field distant_changed number

---@class jo.InspectOptions
---@field epsilon? number|number[] the imposter's radius, or a sweep; by default the saved recipe's, or 3
---@field eta? number|number[] the distant target's, likewise
---@field negatives? jo.Corpus more pairs for the distant target to move among
---@field beam? integer of the prediction; by default the model's

local RADIUS = options.number(nil, 0)
local RADII = options.either(
  RADIUS,
  options.rule("a list of them", function(value)
    return options.list(RADIUS).accepts(value) and #value > 0
  end)
)
local INSPECT =
  { epsilon = RADII, eta = RADII, negatives = batch.CORPUS, beam = options.integer(nil, 1) }

local function radii(given, saved)
  return type(given) == "table" and given or { given or saved or 3 }
end

--- Lists, by sentence, of what some states say and where they lie.
local function read_states(step, space, states)
  local model, target = step.model, step.batch.target
  local z_x = space.pool(step.encoder_states, step.batch.source)
  return {
    text = model:read(states, target),
    logp = functions.pool(model:logp(states, target), target, "sum"):totable(),
    cosine = functions.cosine(z_x, space.pool(states, target)):totable(),
    ratio = functions.pool(contrastive.step_ratios(states, step.decoder_states), target):totable(),
  }
end

local function sweep(step, epsilons, etas)
  local imposters, distants = {}, {}
  for n, epsilon in ipairs(epsilons) do
    local space = probe.space(step.model, { epsilon = epsilon })
    imposters[n] = read_states(step, space, space.imposter(step))
  end
  for n, eta in ipairs(etas) do
    local space = probe.space(step.model, { eta = eta })
    distants[n] = read_states(step, space, space.distant_target(step, { fixed_output = true }))
  end
  return read_states(step, probe.space(step.model), step.decoder_states), imposters, distants
end

local function inspect(model, data, settings)
  local steps = probe.steps("jo.inspect", model, data, settings.negatives)
  local saved = probe.claps_of(model)
  local epsilons, etas = radii(settings.epsilon, saved.epsilon), radii(settings.eta, saved.eta)
  local predictions, rows, done = model:generate(data, { beam = settings.beam }), {}, 0
  for step, pairs in steps do
    if step.batch.size == 1 then
      log.warn("with one pair the distant target cannot move: give more pairs, or negatives")
    end
    local plain, imposters, distants = sweep(step, epsilons, etas)
    for i, pair in ipairs(pairs) do
      done = done + 1
      for e, imposter in ipairs(imposters) do
        for h, distant in ipairs(distants) do
          rows[#rows + 1] = {
            index = pair.index,
            source = pair.source,
            reference = pair.target,
            prediction = predictions[done],
            forced = plain.text[i],
            imposter = imposter.text[i],
            distant = distant.text[i],
            epsilon = epsilons[e],
            eta = etas[h],
            logp = plain.logp[i],
            imposter_logp = imposter.logp[i],
            distant_logp = distant.logp[i],
            cosine = plain.cosine[i],
            imposter_cosine = imposter.cosine[i],
            distant_cosine = distant.cosine[i],
            step_ratio = imposter.ratio[i],
            distant_step_ratio = distant.ratio[i],
            imposter_changed = changes.share(imposter.text[i], plain.text[i]),
            distant_changed = changes.share(distant.text[i], plain.text[i]),
          }
        end
      end
    end
  end
  return rows
end

--- What a model's imposters and distant targets decode to: a row for each pair, and for each
--- combination of radii. A distant target moves away from its source among the other pairs of its
--- batch, to which `negatives` adds.
---
---     print(jo.inspect(model, valid:take(8), { epsilon = { 0.1, 1, 3 } }))
---@param model jo.Model
---@param data jo.Corpus
---@param given? jo.InspectOptions
---@return jo.InspectedRow[]|jo.Listing
return function(model, data, given)
  local rows = autograd.no_grad(inspect, model, data, options.read("jo.inspect", given, INSPECT))
  return listing(rows, view, { summary = view.summary(rows) })
end

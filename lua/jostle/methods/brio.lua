--- BRIO (Liu et al., 2022): the model should order its own outputs as the metric does.
---
---     loss = Σ_{R(y⁺) > R(y⁻)} max(0, f(y⁻) - f(y⁺) + margin · rank gap),  f(y) = log p(y) / |y|ᵃ
local jo = require("jostle")
local proposals = require("jostle.methods.proposals")
local options, sequence = jo.options, jo.sequence

---@class jo.BrioOptions: jo.ProposalOptions
---@field reward? jo.Reward what ranks the candidates: the mean of "rouge1", "rouge2" and "rougeL"
---@field n? integer the beam that makes them: 8
---@field sample? boolean sample them instead: false
---@field field? string take them from this field of each pair, a list of texts, instead: none
---@field margin? number for each rank between two candidates: 0.001
---@field length_penalty? number a in f: 1
---@field reduction? "sum"|"gap_mean" of a source's pairs; the authors' code has the second: "sum"

local RULES = proposals.rules {
  reward = options.merge(sequence.REWARD, { default = { "rouge1", "rouge2", "rougeL" } }),
  n = options.integer(8, 2),
  sample = options.boolean(false),
  field = options.string(),
  margin = options.number(0.001, 0),
  length_penalty = options.number(1),
  reduction = sequence.REDUCTION,
}

local TEXTS = options.rule("a list of texts", function(value)
  return options.list(options.string()).accepts(value) and #value > 0
end)

local function stored_candidates(step, field)
  local lists = {}
  for i, pair in ipairs(step.batch.pairs) do
    local what = ("the field %s of pair %d"):format(field, pair.index)
    lists[i] = options.argument("jo.brio", what, pair.fields[field], TEXTS)
  end
  return step:candidates(lists, { distinct = true })
end

local function loss(s, step)
  local candidates = s.field and stored_candidates(step, s.field) or proposals.distinct(step, s, 0)
  local rewards = sequence.rewards(step, candidates, s.reward)
  local logp, divisors = sequence.pass(step, candidates, { dropout = true }):logp(), {}
  for n = 1, candidates.size do
    divisors[n] = (#candidates:sentence(n)) ^ s.length_penalty
  end
  local f = logp / jo.tensor(divisors, { device = logp:device() })
  local hinge = { margin = s.margin, reduction = s.reduction }
  local sum, ordered = sequence.ranking_loss(f, rewards, candidates, hinge)
  return sum, { reward = proposals.mean(rewards), ordered = ordered }
end

--- A ranking loss on length-normalised log-probabilities. It goes beside the likelihood, on a
--- trained model.
---
---     recipe = { jo.loss.nll { smoothing = 0.1 }, jo.brio { n = 8 } }
---@param given? jo.BrioOptions
---@return jo.Ingredient
return function(given)
  local s, ingredient = jo.method("jo.brio", "brio", given, RULES)
  for _, key in ipairs(options.sorted_keys(s.field and given or {})) do
    jo.check(not proposals.steers(key), "jo.brio: %s has no meaning with field", key)
  end
  return ingredient {
    per = "sentence",
    loss = function(step)
      return loss(s, step)
    end,
  }
end

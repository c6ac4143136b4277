--- Contrastive learning with the batch's other targets as the only negatives.
local jo = require("jostle")
local options = jo.options

---@class jo.NaiveContrastiveOptions
---@field tau? number the temperature: 0.1
---@field exclude_positive? boolean from the denominator: false
---@field negative_group? integer take negatives from groups of this many pairs: the micro-batch
---@field weight? jo.Schedule of the term: 0.1
---@field start? number only the head learns until then, as in `jo.claps`: 0.4
---@field name? string in the history and for `run:set`: "naive_contrastive"

local RULES = {
  tau = options.positive(),
  exclude_positive = options.boolean(),
  negative_group = options.integer(nil, 1),
  weight = jo.schedule.rule(0.1),
  start = options.fraction(),
  name = options.string("naive_contrastive"),
}

--- NCE between each pair's projected source and target. It is CLAPS with neither perturbation, so
--- `jo.embed` and `jo.inspect` pool through its head.
---
---     recipe = { jo.loss.nll {}, jo.naive_contrastive { tau = 0.1 } }
---@param given? jo.NaiveContrastiveOptions
---@return jo.Ingredient
return function(given)
  local s = options.read("jo.naive_contrastive", given, RULES)
  local naive = jo.claps(options.merge(s, { imposter = false, distant = false, beta = 1 }))
  naive.open.weight = (given or {}).weight == nil or nil
  return naive
end

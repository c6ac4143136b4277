--- SimCut (Gao et al., 2022): the output should not change when some tokens are cut out.
---
---     loss = α KL(p(x, y) ‖ p(x_cut, y_cut))
local jo = require("jostle")

---@class jo.SimCutOptions
---@field rate? number the chance that a token's embedding is zeroed, on either side: 0.05
---@field weight? jo.Schedule α, 3 in the paper: 1
---@field per? jo.Per what the sum is divided by: "token"
---@field name? string in the history and for `run:set`: "simcut"

local RULES = { rate = jo.options.fraction(0.05), weight = jo.options.tuned(jo.schedule.rule(1)) }

--- 0 for the rows that are cut, and else 1. Markers and the prefix stay.
local function kept_rows(batch, side, rng, rate)
  local kept, offsets, lag = {}, side.offsets, side.name == "target" and 1 or 0
  for i = 1, side.size do
    local own, length = rng:for_pair(batch.index[i]):fork(side.name), offsets[i + 1] - offsets[i]
    for slot = 1 - lag, length - lag do
      local is_word = slot > side.prefix_length and slot < length
      kept[#kept + 1] = is_word and own:uniform() < rate and 0 or 1
    end
  end
  return kept
end

--- A second pass, with fresh dropout and some embeddings zeroed, and its KL from the first.
--- Gradients flow through both. For Bi-SimCut, first train on `jo.bidirectional(data)`.
---
---     recipe = { jo.loss.nll { smoothing = 0.1 }, jo.simcut {} }
---@param given? jo.SimCutOptions
---@return jo.Ingredient
return function(given)
  local s, ingredient = jo.method("jo.simcut", "simcut", given, RULES)
  local function cut(step, side, x)
    local kept = kept_rows(step.batch, side, step.rng, s.rate)
    return x * jo.tensor(kept, { device = x:device() }):reshape(-1, 1)
  end
  return ingredient {
    auxiliary = true,
    loss = function(step)
      return (step.model:kl(step.decoder_states, step:forward({ embed = cut }).decoder_states))
    end,
  }
end

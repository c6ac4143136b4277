--- R-Drop (Liang et al., 2021): two passes with different dropout should agree.
---
---     loss = CE₂ + α (KL(p₁ ‖ p₂) + KL(p₂ ‖ p₁)) / 2
local jo = require("jostle")
local smoothing_of = require("jostle.methods.smoothing")
local options = jo.options

---@class jo.RDropOptions
---@field alpha? jo.Schedule the weight of the mean of the two KLs, 5 in the paper: 2
---@field smoothing? number of the second pass's cross-entropy: that of the recipe's `jo.loss.nll`
---@field weight? jo.Schedule of both terms: 1
---@field per? jo.Per what the sums are divided by: "token"
---@field name? string in the history and for `run:set`: "r_drop"

local RULES = {
  alpha = options.tuned(jo.schedule.rule(2)),
  smoothing = options.fraction(),
  weight = jo.schedule.rule(1),
}

--- A second pass with fresh dropout: its cross-entropy, and the symmetric KL between the passes.
--- The first pass's cross-entropy is `jo.loss.nll`, which goes beside it.
---
---     recipe = { jo.loss.nll { smoothing = 0.1 }, jo.r_drop {} }
---@param given? jo.RDropOptions
---@return jo.Ingredient
return function(given)
  local s, ingredient = jo.method("jo.r_drop", "r_drop", given, RULES)
  local r_drop = ingredient {
    terms = { nll = {}, kl = { weight = "alpha" } },
    loss = function(step)
      local alpha = jo.schedule.at("r_drop: alpha", s.alpha, step.update, step.planned)
      local both, kl, nll =
        step.model:disagreement(step.decoder_states, step:forward({}).decoder_states, {
          weight = alpha / 2,
          target = step.batch.target,
          smoothing = s.smoothing or smoothing_of(step),
        })
      -- One gradient serves both terms, and the first carries it.
      local nothing = both - both:detach()
      return { nll = nll + nothing, kl = kl / 2 + 0 * nothing }
    end,
  }
  function r_drop.warn(row)
    local agree = row[r_drop.name .. ".kl"] == 0
    return agree and "the two passes are the same; give the model a dropout above 0" or nil
  end
  return r_drop
end

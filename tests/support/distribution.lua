-- Checks of what a sampler or a perturbation draws.
local assert = require("luassert")
local jo = require("jostle")
local toy = require("tests.support.toy")

local distribution = {}

-- Pearson's statistic, against a bound that a right sampler exceeds about once in a million.
function distribution.matches(probabilities, counts)
  local total, statistic, cells = 0, 0, 0
  for outcome, count in pairs(counts) do
    assert.is_not_nil(probabilities[outcome], "impossible outcome " .. outcome)
    total = total + count
  end
  for outcome, p in pairs(probabilities) do
    statistic, cells = statistic + ((counts[outcome] or 0) - p * total) ^ 2 / (p * total), cells + 1
  end
  assert.is_true(statistic < cells + 7 * math.sqrt(2 * cells) + 10, statistic)
end

-- Counts what `outcome(source, start, batch, i)` says of each of many perturbed pairs of one length.
function distribution.perturbed(ingredient, length, outcome)
  local batch, counts = toy.model():batch(toy.corpus(3000, 1, length, length)), {}
  ingredient.perturb(batch, jo.rng(1))
  for i = 1, batch.size do
    local seen = outcome(batch.source, batch.source.offsets[i], batch, i)
    counts[seen] = (counts[seen] or 0) + 1
  end
  return counts
end

return distribution

--- A variant's scores over the seeds, and how they compare with the baseline's.
local conditions = require("jostle.analysis.experiment.conditions")
local metrics = require("jostle.text.metrics")
local statistics = require("jostle.text.metrics.statistics")

local summary = {}

summary.RESAMPLES = 1000

---@class jo.Summary
---@field mean number
---@field deviation? number over two seeds or more
---@field scores number[] of the seeds that have one, in order
---@field p? number the paired bootstrap's, over the sentences
---@field p_seeds? number the paired t-test's, over the seeds

--- Which score: a metric under a condition, perhaps as a percentage of the clean one.
---@alias jo.Which { metric: string, condition: string, scaled?: boolean }

local function score_of(run, which)
  local score = run.scores[which.condition][which.metric]
  if not (score and which.scaled) then return score end
  local clean = run.scores[conditions.CLEAN][which.metric]
  return clean ~= 0 and 100 * score / clean or nil
end

--- The scores of a variant's runs; nil if there is none.
---@param runs jo.ExperimentRun[]
---@param which jo.Which
---@return jo.Summary?
function summary.over_seeds(runs, which)
  local scores = {}
  for _, run in ipairs(runs) do
    scores[#scores + 1] = score_of(run, which)
  end
  if not scores[1] then return nil end
  local mean, deviation = statistics.spread(scores)
  return { mean = mean, deviation = deviation, scores = scores }
end

--- The same with both tests against the baseline's runs, on the seeds that both have a score for.
---@param runs jo.ExperimentRun[] one for each seed
---@param baseline jo.ExperimentRun[] likewise
---@param which jo.Which
---@return jo.Summary?
function summary.compared(runs, baseline, which)
  local found, differences, ours, theirs = summary.over_seeds(runs, which), {}, {}, {}
  if not found or runs == baseline then return found end
  for i, run in ipairs(runs) do
    local own, other = score_of(run, which), score_of(baseline[i], which)
    if own and other then
      differences[#differences + 1] = own - other
      if run.resamples[which.metric] and not which.scaled then
        table.insert(ours, run.results[which.condition][which.metric])
        table.insert(theirs, baseline[i].results[which.condition][which.metric])
      end
    end
  end
  found.p = ours[1] and metrics.bootstrap(ours, theirs, { samples = summary.RESAMPLES }).p
  found.p_seeds = statistics.paired_t_test(differences)
  return found
end

return summary

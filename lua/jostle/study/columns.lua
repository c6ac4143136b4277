--- The metrics of the papers' tables: the task's own, M2's precision and recall, and the QA score.
local jo = require("jostle")

local function m2_part(name)
  local function metric(outputs, _, test)
    return jo.metrics.m2(outputs, test)[name]
  end
  return { name = name, metric = metric }
end

--- Exact match and F1, for both of which the reader is tuned once.
local function qa_scores(qa)
  local last_questions, scores
  local function part(position)
    return function(questions)
      local joined = table.concat(questions, "\n")
      if joined ~= last_questions then
        scores, last_questions = { qa.taught(questions) }, joined
      end
      return scores[position].score
    end
  end
  return {
    { name = "taught_em", title = "QA EM", metric = part(1) },
    { name = "taught_f1", title = "QA F1", metric = part(2) },
  }
end

---@param task jo.Task
---@return (string|jo.Measure)[]
return function(task)
  local metrics = {}
  for _, name in ipairs(task.metrics) do
    if name == "m2" then
      table.insert(metrics, m2_part("precision"))
      table.insert(metrics, m2_part("recall"))
    end
    table.insert(metrics, name)
  end
  for _, measure in ipairs(task.qa and qa_scores(task.qa) or {}) do
    table.insert(metrics, measure)
  end
  return metrics
end

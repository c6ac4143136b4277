--- The table of a task's script: a model's scores beside those of outputs that need no model.
local jo = require("jostle")

local QA_NOTE = "Taught: a T5 reader tuned on the row's questions answers the human ones of other "
  .. "articles. Answered: the untuned reader answers the row's questions."

local function column(key, title)
  return { key = key, title = title or key, format = "%.2f" }
end

local function add_metrics(row, task, outputs, notes)
  for _, name in ipairs(task.metrics) do
    local result = jo.metrics.evaluate(name, outputs, task.test)
    row[name] = result.score
    if name == "m2" then
      row.precision, row.recall = result.precision, result.recall
    end
    if notes then notes[#notes + 1] = ("%s: %s"):format(name, result.signature) end
  end
  return row
end

local function add_pair(row, prefix, exact_match, f1)
  row[prefix .. "_em"], row[prefix .. "_f1"] = exact_match.score, f1.score
end

local function add_qa(row, qa, questions)
  add_pair(row, "taught", qa.taught(questions))
  if questions then add_pair(row, "answered", qa.answered(questions)) end
  return row
end

local function columns_of(task)
  local columns = { "system" }
  for _, name in ipairs(task.metrics) do
    if name == "m2" then
      table.insert(columns, column("precision"))
      table.insert(columns, column("recall"))
    end
    table.insert(columns, column(name, name == "m2" and "m2 F0.5" or nil))
  end
  for key in (task.qa and "taught_em taught_f1 answered_em answered_f1" or ""):gmatch("%S+") do
    table.insert(columns, column(key, key:gsub("_", " "):gsub("%S+$", string.upper)))
  end
  return columns
end

---@param task jo.Task
---@param system string
---@param outputs string[] one for each test pair
---@return jo.Table
return function(task, system, outputs)
  local rows, notes = {}, {}
  for i, control in ipairs(task.controls) do
    rows[i] = add_metrics({ system = control.name }, task, control.outputs(task.test))
  end
  local row = add_metrics({ system = system }, task, outputs, notes)
  if task.qa then
    rows[#rows + 1] = add_qa({ system = "no questions" }, task.qa)
    rows[#rows + 1] = add_qa({ system = "human questions" }, task.qa, task.test:targets())
    add_qa(row, task.qa, outputs)
    notes[#notes + 1] = QA_NOTE
  end
  rows[#rows + 1] = row
  return jo.table {
    title = ("%s, preset %s, %d test pairs"):format(task.title, task.preset, task.test:size()),
    columns = columns_of(task),
    rows = rows,
    notes = notes,
  }
end

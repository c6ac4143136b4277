--- An experiment's tables, with notes that say what their numbers and marks are.
local conditions = require("jostle.analysis.experiment.conditions")
local new_table = require("jostle.base.table")
local options = require("jostle.base.options")
local summary = require("jostle.analysis.experiment.summary")

local tables = {}

local TESTS = {
  {
    field = "p",
    mark = "†",
    text = "a paired bootstrap over the {sentences} sentences, with {resamples} resamples, "
      .. "which leaves out the variation between seeds",
  },
  { field = "p_seeds", mark = "‡", text = "a paired t-test over the seeds" },
}

tables.EXTRAS = {
  updates = { title = "updates", format = "%.0f" },
  tokens_per_second = { title = "tokens/s", format = "%.0f" },
  perturbed = {
    title = "perturbed",
    format = function(share)
      return ("%.1f%%"):format(100 * share)
    end,
  },
}

--- The marks of the tests by which a summary differs from the baseline's.
---@param found { p?: number, p_seeds?: number }
---@param level? number
---@return string
function tables.mark(found, level)
  local mark = ""
  for _, test in ipairs(TESTS) do
    mark = (found[test.field] or 1) < (level or 0.05) and mark .. test.mark or mark
  end
  return mark
end

--- A summary as a cell. Notes in `used` which tests it had.
local function cell_of(found, level, used)
  if not found then return nil end
  for _, test in ipairs(TESTS) do
    used[test] = used[test] or found[test.field] ~= nil
  end
  return { mean = found.mean, deviation = found.deviation, mark = tables.mark(found, level) }
end

--- Names the runs that failed; nil if none did.
---@param results jo.Results
---@return string?
function tables.failure_note(results)
  local phrases = {}
  for i, failure in ipairs(results.failures) do
    local title = results.settings.named[failure.variant].title
    phrases[i] = ("%s, seed %d (%s)"):format(title, failure.seed, failure.stage)
  end
  return phrases[1] and ("Failed and left out: %s."):format(table.concat(phrases, "; "))
end

local function notes_of(results, measures, level, used)
  local s = results.settings
  local several = ("Mean ± standard deviation over %d seeds."):format(#s.seeds)
  local notes = { s.seeds[2] and several or "One seed, so there is no deviation." }
  local baseline = s.named[s.baseline].title
  local counts = { sentences = s.test:size(), resamples = summary.RESAMPLES }
  for _, test in ipairs(TESTS) do
    local form = "%s Differs from %s at two-sided p < %g, by %s."
    local how = test.text:gsub("{(%a+)}", counts)
    notes[#notes + 1] = used[test] and form:format(test.mark, baseline, level, how) or nil
  end
  for _, measure in ipairs(measures) do
    local signature = results.signatures[measure.name]
    notes[#notes + 1] = signature and ("%s: %s"):format(measure.title, signature)
  end
  notes[#notes + 1] = tables.failure_note(results)
  return notes
end

local function score_column(key, title, measure)
  return { key = key, title = title, format = measure.format, best = measure.best, align = "right" }
end

local function add_p_values(columns, rows, results, measure)
  for _, test in ipairs(TESTS) do
    local key, any = measure.name .. "_" .. test.field, false
    for i, row in ipairs(results.rows) do
      rows[i][key] = row[measure.name] and row[measure.name][test.field]
      any = any or rows[i][key]
    end
    columns[#columns + 1] = any and { key = key, title = "p" .. test.mark, format = "%.3f" } or nil
  end
end

local function fill(rows, key, results, which, level, used)
  local baseline = results.of_variant[results.settings.baseline]
  for i, row in ipairs(results.rows) do
    rows[i][key] =
      cell_of(summary.compared(results.of_variant[row.variant], baseline, which), level, used)
  end
end

--- A row for each variant, and a column for each metric on each test set.
---@param results jo.Results
---@param s { title?: string, level: number, p_values: boolean, also: string[] }
---@return jo.Table
function tables.scores(results, s)
  local columns, rows, used, measures = { { key = "variant" } }, {}, {}, results.metrics
  for i, row in ipairs(results.rows) do
    rows[i] = { variant = row.title, seeds = row.seeds }
    for _, measure in ipairs(measures) do
      rows[i][measure.name] = cell_of(row[measure.name], s.level, used)
    end
    for _, key in ipairs(s.also) do
      rows[i][key] = row[key]
    end
  end
  columns[2] = results.failures[1] and { key = "seeds" }
  for _, measure in ipairs(measures) do
    columns[#columns + 1] = score_column(measure.name, measure.title, measure)
    if s.p_values then add_p_values(columns, rows, results, measure) end
  end
  for n, condition in ipairs(results.settings.conditions) do
    for _, measure in ipairs(n > 1 and not condition.noise and measures or {}) do
      local key, title =
        condition.name .. " " .. measure.name, condition.name .. " " .. measure.title
      columns[#columns + 1] = score_column(key, title, measure)
      fill(rows, key, results, { metric = measure.name, condition = condition.name }, s.level, used)
    end
  end
  for _, key in ipairs(s.also) do
    local extra = tables.EXTRAS[key]
    columns[#columns + 1] = { key = key, title = extra.title, format = extra.format }
  end
  local notes = notes_of(results, measures, s.level, used)
  return new_table { title = s.title, columns = columns, rows = rows, notes = notes }
end

--- What a noise table's or figure's numbers are.
---@param measure jo.Measure
---@param scaled boolean
---@return string
function tables.quantity(measure, scaled)
  return measure.title .. (scaled and ", % of the clean score" or "")
end

local function tokenizers_differ(runs)
  local seen = {}
  for _, run in ipairs(runs) do
    if run.decoded then seen[run.trained.tokenizer:fingerprint()] = true end
  end
  return #options.sorted_keys(seen) > 1
end

local function noise_note(results, shown, by_name)
  local shares = {}
  for _, condition in ipairs(shown) do
    local on_tokens = condition.noise and condition.noise.kind.edit
    if on_tokens and tokenizers_differ(results.runs) then
      return "The models have different tokenizers, and so met different noise."
    end
    local form = by_name and condition.name .. " %.1f%%" or "%.1f%%"
    shares[#shares + 1] = condition.changed and form:format(100 * condition.changed)
  end
  return shares[1]
    and ("Source words or tokens really changed: %s."):format(table.concat(shares, ", "))
end

--- A row for each variant and a column for each rate of one kind of noise.
---@param results jo.Results
---@param s { title?: string, level: number, kind: string, scaled: boolean, measure: jo.Measure, conditions: jo.Condition[] }
---@return jo.Table
function tables.noise(results, s)
  local columns, rows, used = { { key = "variant" } }, {}, {}
  for i, row in ipairs(results.rows) do
    rows[i] = { variant = row.title }
  end
  for n, condition in ipairs(s.conditions) do
    local clean = condition.name == conditions.CLEAN
    local which =
      { metric = s.measure.name, condition = condition.name, scaled = s.scaled and not clean }
    local by_name = clean or s.kind == "all"
    local title = by_name and (condition.title or condition.name)
      or ("%g%%"):format(100 * condition.rate)
    columns[n + 1] = score_column(condition.name, title, s.measure)
    fill(rows, condition.name, results, which, s.level, used)
  end
  local notes = notes_of(results, { s.measure }, s.level, used)
  notes[#notes + 1] = noise_note(results, s.conditions, s.kind == "all")
  local title = s.title
    or tables.quantity(s.measure, s.scaled)
      .. (s.kind == "all" and "" or (", under %s noise"):format(s.kind))
  return new_table { title = title, columns = columns, rows = rows, notes = notes }
end

return tables

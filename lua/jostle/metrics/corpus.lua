--- The arguments that every metric takes: hypotheses, and what each is measured against.
local errors = require("jostle.errors")
local is_corpus = require("jostle.data.corpus").is
local log = require("jostle.log")
local options = require("jostle.options")
local store = require("jostle.data.store")

local corpus = {}

---@class jo.Case
---@field hypothesis string
---@field references string[]
---@field source? string
---@field edits? jo.GoldEdits

local TEXT, TEXTS = options.string(), options.list(options.string())
local HYPOTHESES = options.rule("a list of strings", store.is_list)
local ALL_REFERENCES = options.either(
  options.rule("a corpus", is_corpus),
  options.rule("a list with an item for each hypothesis", store.is_list)
)
local REFERENCES = options.rule("a string or a non-empty list of strings", function(value)
  return TEXT.accepts(value) or TEXTS.accepts(value) and #value > 0
end)

local function as_list(where, name, position, given)
  if type(given) == "string" then return { given } end
  return options.argument(where, name:format(position), given, REFERENCES)
end

local function has(list, wanted)
  for _, item in ipairs(list) do
    if item == wanted then return true end
  end
  return false
end

-- `corpus:map` keeps fields, so a changed target can stand beside references that it has outdated.
local function cases_of_pairs(where, data)
  local cases, outdated = {}, 0
  for i = 1, data:size() do
    local pair = data:get(i)
    local own = as_list(where, "pair %d's references", i, pair.fields.references or pair.target)
    if not has(own, pair.target) then
      own, outdated = { pair.target }, outdated + 1
    end
    cases[i] = { references = own, source = pair.source, edits = pair.fields.edits }
  end
  if outdated > 0 then
    local message = "%s: in %d pairs, fields.references lacks the target; using the target alone"
    log.warn(message, where, outdated)
  end
  return cases
end

local function cases_of_lists(where, references)
  local cases = {}
  for i, given in ipairs(references) do
    cases[i] = { references = as_list(where, "references[%d]", i, given) }
  end
  return cases
end

--- One checked case for each hypothesis.
---@param where string the metric, as the user calls it
---@param hypotheses string[]
---@param references jo.References
---@param sources? string[] in place of a corpus's own
---@return jo.Case[]
function corpus.cases(where, hypotheses, references, sources)
  options.argument(where, "hypotheses", hypotheses, HYPOTHESES)
  options.argument(where, "references", references, ALL_REFERENCES)
  local cases = (is_corpus(references) and cases_of_pairs or cases_of_lists)(where, references)
  errors.check(
    #hypotheses == #cases,
    "%s: %d hypotheses but %d references; give a string or a list of strings for each hypothesis",
    where,
    #hypotheses,
    #cases
  )
  if sources and #sources ~= #cases then
    errors.raise("%s: %d hypotheses but %d sources", where, #cases, #sources)
  end
  for i, case in ipairs(cases) do
    case.hypothesis = options.argument(where, ("hypotheses[%d]"):format(i), hypotheses[i], TEXT)
    case.source = sources and sources[i] or case.source
  end
  return cases
end

--- The column sums of `rows`, or of those at `positions`.
---@param rows number[][]
---@param positions? integer[]
---@return number[]
function corpus.sum(rows, positions)
  local sums = {}
  for column = 1, #rows[1] do
    local sum = 0
    for i = 1, #(positions or rows) do
      sum = sum + rows[positions and positions[i] or i][column]
    end
    sums[column] = sum
  end
  return sums
end

return corpus

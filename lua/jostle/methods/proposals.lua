--- How the sequence-level methods draw their candidates, and the options that they share for it.
local jo = require("jostle")
local options = jo.options

local proposals = {}

---@class jo.ProposalOptions
---@field temperature? number divides the logits as candidates are drawn: 1
---@field min_length? integer a candidate's fewest tokens: 0
---@field max_length? integer its most: 128 or twice the source, whichever is more
---@field no_repeat_ngram? integer never repeat a run of this many tokens: 0, for no ban
---@field weight? jo.Schedule of the whole: 1
---@field per? jo.Per what the sum is divided by: "sentence"
---@field name? string in the history and for `run:set`: the method's

local SEARCH = {
  temperature = options.positive(1),
  min_length = options.integer(0, 0),
  max_length = options.integer(nil, 1),
  no_repeat_ngram = options.integer(0, 0),
}

--- The shared rules, with a method's own.
---@param own table<string, jo.Rule>
---@return table<string, jo.Rule>
function proposals.rules(own)
  return options.merge(SEARCH, { weight = jo.schedule.rule(1) }, own)
end

--- Whether an option is one of those that say how candidates are drawn.
---@param key string
---@return boolean
function proposals.steers(key)
  return key == "n" or key == "sample" or SEARCH[key] ~= nil
end

--- `step:generate` under a method's settings, with `how` over them.
---@param step jo.Step
---@param s table<string, any>
---@param how? jo.SearchOptions
---@return jo.Candidates
function proposals.draw(step, s, how)
  local search = { n = s.n, sample = s.sample }
  for key in pairs(SEARCH) do
    search[key] = s[key]
  end
  return step:generate(options.merge(search, how))
end

--- For each source, `count` of the batch's unperturbed targets: its own, then the next pairs'.
---@param step jo.Step
---@param count integer
---@return integer[][][]
function proposals.targets(step, count)
  local references, size, lists = step.batch.target:restored(), step.batch.size, {}
  for i = 1, size do
    lists[i] = {}
    for ahead = 0, math.min(count, size) - 1 do
      table.insert(lists[i], references:sentence((i - 1 + ahead) % size + 1))
    end
  end
  return lists
end

--- The distinct ones among the model's outputs for each source and that many of the `targets`.
---@param step jo.Step
---@param s table<string, any>
---@param targets integer
---@return jo.Candidates
function proposals.distinct(step, s, targets)
  local drawn, lists = proposals.draw(step, s), proposals.targets(step, targets)
  for n, i in ipairs(drawn.groups) do
    table.insert(lists[i], drawn:sentence(n))
  end
  return step:candidates(lists, { distinct = true })
end

--- The mean of some numbers over a whole update, as a value to log.
---@param values number[]
---@return number[]
function proposals.mean(values)
  local sum = 0
  for _, value in ipairs(values) do
    sum = sum + value
  end
  return { sum, #values }
end

return proposals

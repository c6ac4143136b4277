--- A late start. A contrastive term that acts before a model can translate may keep it from ever
--- learning to, so its gradient is held back from the model until then.
local jo = require("jostle")

local start = {}

start.RULE = jo.options.tuned(jo.options.fraction(0.4))

-- Progress is the running accuracy or, for a task too hard for that, the share of so many updates.
-- It does not depend on the run's length, so an open-ended or extended run starts like any other.
local UPDATES_IF_NEW, UPDATES_IF_TRAINED, TRAINED_ACCURACY = 5000, 100, 0.2
-- The gradient comes in over this much more progress. The running accuracy begins at 0, which gives
-- a new head some updates to itself on a pretrained model too.
local RISE, ACCURACY_MEMORY = 0.1, 0.95

-- How far each history has been read. An ingredient's state would cost a GPU a wait in each update.
local readings = setmetatable({}, { __mode = "k" })

local function read_history(step)
  local read = readings[step.history] or { updates = 0, accuracy = 0, best = 0 }
  for update = read.updates + 1, step.update - 1 do
    local row = step.history[update]
    if not row.skipped then
      local accuracy = row["nll.accuracy"] or 0
      read.first = read.first or accuracy
      read.accuracy = ACCURACY_MEMORY * read.accuracy + (1 - ACCURACY_MEMORY) * accuracy
      read.best = math.max(read.best, read.accuracy)
    end
  end
  read.updates, readings[step.history] = step.update - 1, read
  return read
end

local function share_started(threshold, step)
  local read = read_history(step)
  local is_trained = (read.first or 0) >= TRAINED_ACCURACY
  local elapsed = step.update / (is_trained and UPDATES_IF_TRAINED or UPDATES_IF_NEW)
  return math.min(math.max(math.max(elapsed, read.best) / RISE - threshold / RISE, 0), 1)
end

local function another_teaches(recipe, own_loss)
  for _, part in ipairs(recipe) do
    if part.loss and part.loss ~= own_loss and not part.auxiliary then return true end
  end
  return false
end

--- The same values, which pass back only a share of their gradient.
---@param x jo.Tensor
---@param share number
---@return jo.Tensor
function start.eased(x, share)
  return share == 1 and x or x:detach() + share * (x - x:detach())
end

--- An ingredient's fields, under the setting `s.start`. In place of a state, its loss gets
--- `eased(x)`, at the share that has started.
---@param s { start?: number }
---@param fields table
---@return table
function start.late(s, fields)
  local function loss(step, head)
    local waits = (s.start or 0) > 0 and step.history and another_teaches(step.recipe, loss)
    local share = waits and share_started(s.start, step) or 1
    local sums, logged = fields.loss(step, head, function(x)
      return start.eased(x, share)
    end)
    logged.started = s.start and share
    return sums, logged
  end
  return jo.options.merge(fields, { loss = loss })
end

return start

--- How long a run is: its epochs' batches, and its limits counted in updates.
local length = {}

--- Training ends at whichever comes first.
---@alias jo.Limits { steps?: integer, epochs?: integer }

--- An epoch's batches. The latest plan is kept.
---@param run jo.Run
---@param epoch integer
---@return jo.Plan
function length.plan(run, epoch)
  if run.plan_epoch ~= epoch then
    local s = run.settings
    local planning = {
      batch_tokens = s.batch_tokens,
      batch_sentences = s.batch_sentences,
      seed = s.seed,
      epoch = epoch,
    }
    run.plan, run.plan_epoch = run.feed.ids:plan(planning), epoch
  end
  return run.plan
end

--- The micro-batches in a full update, over all processes.
---@param run jo.Run
---@return integer
function length.update_size(run)
  return run.settings.accumulate * run.settings.processes
end

local function updates_in(run, batches)
  return math.ceil(batches / length.update_size(run))
end

--- The limits as schedules see them, taking every epoch to be as long as the first.
---@param run jo.Run
---@param limits jo.Limits
---@return integer
function length.planned(run, limits)
  local by_epochs = limits.epochs and limits.epochs * updates_in(run, length.plan(run, 1).count)
  return math.min(limits.steps or math.huge, by_epochs or math.huge)
end

---@param run jo.Run
---@param limits jo.Limits
---@return boolean
function length.reached(run, limits)
  return run.step >= (limits.steps or math.huge)
    or run.position.epoch > (limits.epochs or math.huge)
end

--- The limits as the progress bar shows them, which gets exact in the last epoch.
---@param run jo.Run
---@param limits jo.Limits
---@return integer
function length.expected(run, limits)
  if length.reached(run, limits) then return run.step end
  if not limits.epochs then return limits.steps end
  local at = run.position
  local count = length.plan(run, at.epoch).count
  local left = updates_in(run, count - at.batches)
    + (limits.epochs - at.epoch) * updates_in(run, count)
  return math.min(limits.steps or math.huge, run.step + left)
end

return length

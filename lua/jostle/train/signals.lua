--- What a scheduler asks of a run with a folder. SIGUSR1: save, and go on. SIGTERM: save, and end.
local errors = require("jostle.errors")
local native = require("jostle.native")

local C = native.C
local signals = {}

--- Holds both signals back, and gives the function that lets them through again. After a SIGTERM
--- that ends the process, whatever `pcall` or experiment the run is in.
---@param run { dir?: string }
---@return fun()
function signals.defer(run)
  if run.dir then C.jo_deferral_begin() end
  return function()
    if run.dir then C.jo_deferral_end() end
  end
end

--- Whether SIGUSR1 has come since the last call.
---@return boolean
function signals.save_asked()
  return C.jo_deferral_take_save()
end

--- Whether SIGTERM has come.
---@return boolean
function signals.stopping()
  return C.jo_deferral_stopping()
end

--- Raises "interrupted" after SIGTERM or Ctrl-C.
function signals.poll()
  if signals.stopping() then C.jo_interrupt_request() end
  native.poll()
end

local function poll_before(work, ...)
  signals.poll()
  return work(...)
end

--- Runs `work`, which SIGTERM does not wait for: a validation may outlast the time to save in.
---@param work function
---@param ... any
---@return any ...
function signals.abandoning(work, ...)
  return errors.with_setting(C.jo_deferral_hurry, true, poll_before, work, ...)
end

return signals

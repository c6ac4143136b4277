--- Discards the code that LuaJIT compiled wrongly before April 2022, as Debian 12's still does.
---
--- A step of `pairs` returns a pointer in rax and an index in rdx. Where the compiler wants them the
--- other way round, it swaps only their lower halves, and the loop crashes:
--- https://github.com/LuaJIT/LuaJIT/issues/829
local vm = require("jit.util")

local miscompiled = {}

--- The instruction that stands for a call's second result, and the registers' numbers.
local HIOP, RAX, RDX = 16, 0, 2

local function register_of(trace, instruction)
  return select(5, vm.traceir(trace, instruction)) % 256
end

local function swaps_results(trace)
  for instruction = 1, vm.traceinfo(trace).nins do
    local _, kind, call = vm.traceir(trace, instruction)
    if math.floor(kind / 256) == HIOP and register_of(trace, instruction) == RAX then
      if register_of(trace, call) == RDX then return true end
    end
  end
  return false
end

local origin

--- A trace has not yet run when it stops. Its function is interpreted from then on.
local function on_trace(event, trace, traced)
  if event == "start" then
    origin = traced
    return
  end
  if event == "stop" and swaps_results(trace) then
    jit.off(origin)
    jit.flush()
  end
  origin = nil
end

--- Starts to watch, if this LuaJIT may have the bug.
function miscompiled.watch()
  if jit.version ~= "LuaJIT 2.1.0-beta3" or jit.arch ~= "x64" then return end
  ---@diagnostic disable-next-line: undefined-field
  jit.attach(on_trace, "trace")
end

return miscompiled

--- A fingerprint of a user's functions, by which an experiment notices that one was edited. Their
--- bytecode is read, so comments and layout do not count, and neither does the file that they are in.
local errors = require("jostle.errors")
local options = require("jostle.options")
local store = require("jostle.experiment.store")
local vm = require("jit.util")

local PLAIN = { number = true, string = true, boolean = true }

-- The four instructions that assign to a captured variable begin with this function's first.
local ASSIGNS = vm.funcbc(load("local a return function(b) a = b end")(), 1) % 256

local function add_constant(parts, value)
  if type(value) ~= "table" then return table.insert(parts, tostring(value)) end
  for _, key in ipairs(options.sorted_keys(value)) do
    table.insert(parts, ("%s=%s"):format(key, PLAIN[type(value[key])] and value[key]))
  end
end

--- Gives the set of the captured variables that the function assigns, by number.
local function add_bytecode(parts, body)
  local info, assigned = vm.funcinfo(body), {}
  for at = 1, info.bytecodes - 1 do
    local instruction = vm.funcbc(body, at)
    local past, variable = instruction % 256 - ASSIGNS, math.floor(instruction / 256) % 256
    if past >= 0 and past < 4 then assigned[variable + 1] = true end
    table.insert(parts, instruction)
  end
  for at = -info.gcconsts, info.nconsts - 1 do
    local constant = vm.funck(body, at)
    local add = type(constant) == "proto" and add_bytecode or add_constant
    add(parts, constant)
  end
  return assigned
end

local function add_function(parts, work, seen)
  local info = debug.getinfo(work, "Su")
  if seen[work] or info.what == "C" or errors.is_library(info.source) then return end
  seen[work] = true
  -- A copy, because the compiler rewrites the loops of a function that has run.
  local assigned = add_bytecode(parts, assert(load(string.dump(work))))
  for number = 1, info.nups do
    local _, value = debug.getupvalue(work, number)
    if type(value) == "function" then add_function(parts, value, seen) end
    if PLAIN[type(value)] and not assigned[number] then add_constant(parts, value) end
  end
end

local function add_all(parts, value, seen)
  if type(value) == "function" then return add_function(parts, value, seen) end
  if type(value) ~= "table" or seen[value] then return end
  seen[value] = true
  for _, key in ipairs(options.sorted_keys(value)) do
    add_all(parts, value[key], seen)
  end
end

--- Covers the functions in `value` and in its tables, all but Jostle's own, with the functions,
--- numbers, texts and booleans that they capture. A variable that one assigns is its state, and a
--- captured table may be: neither counts.
---@param value any
---@return string
return function(value)
  local parts = {}
  add_all(parts, value, {})
  return store.hash(table.concat(parts, " "))
end

--- Keeps the older rows of a history out of Lua's heap while a run trains. As tables they take five
--- times the room, every collection walks them, and a larger heap lets more dead tensors wait.
local ffi = require("ffi")
local native = require("jostle.native")
local options = require("jostle.options")
local tensor = require("jostle.tensor")

local C = native.C
local packing = {}

local BLOCK_ROWS = 128

--- A block is a run of doubles: for each row the number of its layout, and then its values. An
--- int32 tensor holds those bytes.
---@class jo.Packing
---@field package run jo.Run
---@field package before integer rows that an earlier stint handed out, which stay as they are
---@field package blocks jo.Tensor[]
---@field package layouts table<integer|string, any> column names by number, and numbers by names
---@field package open? { number: integer, rows: table[] } the block that was read last
local Packing = {}
Packing.__index = Packing

---@param run jo.Run
---@return jo.Packing
function packing.new(run)
  return setmetatable({ run = run, before = run.step, blocks = {}, layouts = {} }, Packing)
end

local function layout_of(self, names)
  local key, layouts = table.concat(names, "\0"), self.layouts
  if not layouts[key] then
    layouts[#layouts + 1] = names
    layouts[key] = #layouts
  end
  return layouts[key]
end

--- Adds a row's numbers, and says whether they are all of it. A skipped update's are not.
local function add_row(self, numbers, row)
  local names = options.sorted_keys(row)
  for _, name in ipairs(names) do
    if type(row[name]) ~= "number" then names = {} end
  end
  numbers[#numbers + 1] = layout_of(self, names)
  for _, name in ipairs(names) do
    numbers[#numbers + 1] = row[name]
  end
  return names[1] ~= nil
end

local function rows_of(self, number)
  if self.open and self.open.number == number then return self.open.rows end
  local block, rows, at = self.blocks[number], {}, 0
  local numbers = ffi.new("double[?]", block:count() / 2)
  native.check(C.jo_tensor_read(block, 0, block:count(), numbers))
  for i = 1, BLOCK_ROWS do
    local names = self.layouts[numbers[at]]
    rows[i] = {}
    for n, name in ipairs(names) do
      rows[i][name] = numbers[at + n]
    end
    at = at + 1 + #names
  end
  self.open = { number = number, rows = rows }
  return rows
end

local function packed_row(self, step)
  local place = type(step) == "number" and step - self.before - 1 or -1
  local number = math.floor(place / BLOCK_ROWS) + 1
  return self.blocks[number] and rows_of(self, number)[place % BLOCK_ROWS + 1]
end

local function last_packed(self)
  return self.before + #self.blocks * BLOCK_ROWS
end

local function pack_block(self)
  local history, first, numbers, whole = self.run.history, last_packed(self) + 1, {}, {}
  for step = first, first + BLOCK_ROWS - 1 do
    whole[#whole + 1] = add_row(self, numbers, history[step]) and step or nil
  end
  local shape = ffi.new("jo_shape", { 1, { 2 * #numbers } })
  local block = tensor.make(C.jo_tensor_new, tensor.device("cpu"), C.JO_I32, shape)
  native.check(C.jo_tensor_write(block, 0, 2 * #numbers, ffi.new("double[?]", #numbers, numbers)))
  table.insert(self.blocks, block)
  setmetatable(history, {
    __index = function(_, step)
      return packed_row(self, step)
    end,
  })
  for _, step in ipairs(whole) do
    history[step] = nil
  end
end

--- After an update. Packed rows can still be read by their number; the last is never packed.
function Packing:advance()
  while self.run.step > last_packed(self) + BLOCK_ROWS do
    native.uninterrupted(pack_block, self)
  end
end

--- Makes the history a plain list again.
function Packing:close()
  local history = self.run.history
  for step = self.before + 1, last_packed(self) do
    history[step] = history[step]
  end
  setmetatable(history, nil)
  self.blocks, self.open = {}, nil
end

return packing

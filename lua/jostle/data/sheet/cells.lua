--- Lines cut into cells, with a spreadsheet's quoting or with quotation marks left as text.
local errors = require("jostle.errors")
local native = require("jostle.native")

local cells = {}

local SPACE, QUOTE = 32, 34

---@class jo.SheetRow
---@field [integer] string its cells; an unquoted one loses the spaces around it
---@field line integer where it starts
---@field last_line integer
---@field quoted table<integer, boolean>? which cells were in quotes
---@field fault string? why its quotes could not be read; its line is then cut as if it had none

local function trimmed(line, first, last)
  while first <= last and line:byte(first) == SPACE do
    first = first + 1
  end
  while last >= first and line:byte(last) == SPACE do
    last = last - 1
  end
  return line:sub(first, last)
end

-- The text after an opening quote, then the line and the byte after its closing one.
local function quoted_text(lines, number, at)
  local pieces = {}
  while lines[number] do
    local line = lines[number]
    local quote = line:find('"', at, true)
    if not quote then
      pieces[#pieces + 1], number, at = line:sub(at) .. "\n", number + 1, 1
    elseif line:byte(quote + 1) == QUOTE then
      pieces[#pieces + 1], at = line:sub(at, quote), quote + 2
    else
      return table.concat(pieces) .. line:sub(at, quote - 1), number, quote + 1
    end
  end
end

-- A row, or why its quotes cannot be read.
local function row_at(lines, first, separator, quotes)
  local row, line, at = { line = first, last_line = first }, lines[first], 1
  quotes = quotes and line:find('"', 1, true)
  repeat
    local opening, text = quotes and line:match('^ *"()', at), nil
    if opening then
      text, row.last_line, at = quoted_text(lines, row.last_line, opening)
      if not text then return nil, "a quoted cell is never closed" end
      line, row.quoted = lines[row.last_line], row.quoted or {}
      row.quoted[#row + 1] = true
    end
    local stop = line:find(separator, at, true) or #line + 1
    local rest = trimmed(line, at, stop - 1)
    if text and rest ~= "" then return nil, "text follows a cell's closing quote" end
    row[#row + 1], at = text or rest, stop + 1
  until stop > #line
  return row
end

--- The rows from line `first` on.
---@param lines string[]
---@param first integer
---@param separator string
---@param quotes boolean
---@return fun(): jo.SheetRow?
function cells.rows(lines, first, separator, quotes)
  return function()
    if not lines[first] then return nil end
    native.poll()
    local row, fault = row_at(lines, first, separator, quotes)
    row = row or assert(row_at(lines, first, separator, false))
    row.fault, first = fault, row.last_line + 1
    return row
  end
end

--- The position of a row's last cell that is not blank, or 0.
---@param row string[]
---@return integer
function cells.filled(row)
  for i = #row, 1, -1 do
    if row[i]:find("%S") then return i end
  end
  return 0
end

-- What a cell says about the program that wrote it.
local function sign_of(text, is_quoted)
  if not is_quoted then
    return text:find('"', 1, true) and "stray" or text ~= "" and not tonumber(text) and "bare"
  end
  if text:find('"', 1, true) then return "doubled" end
  if text:find("[\t\n]") then return "spanning" end
  return text:find("[,;]") and "with_comma" or "needless"
end

local function count_signs(lines, first)
  local counts = { stray = 0, bare = 0, doubled = 0, spanning = 0, with_comma = 0, needless = 0 }
  local first_lines = {}
  for row in cells.rows(lines, first, "\t", true) do
    for i, text in ipairs(row) do
      local sign = sign_of(text, row.quoted and row.quoted[i])
      if sign then
        counts[sign], first_lines[sign] = counts[sign] + 1, first_lines[sign] or row.line
      end
    end
  end
  return counts, first_lines
end

local function is_rectangular(lines, first, quotes)
  local width
  for row in cells.rows(lines, first, "\t", quotes) do
    if cells.filled(row) > 0 then
      if #row ~= (width or #row) then return false end
      width = #row
    end
  end
  return true
end

--- Whether the quotes of a tab-separated file are a spreadsheet's, and not part of its sentences.
--- A spreadsheet doubles the quotes in a cell, and quotes every text or only those that need it.
---@param path string
---@param lines string[]
---@param first integer
---@return boolean
function cells.has_quoting(path, lines, first)
  local seen, line_of = count_signs(lines, first)
  local enclosed = seen.needless + seen.with_comma + seen.spanning + seen.doubled
  if enclosed == 0 then return false end
  if seen.doubled > seen.stray or seen.bare == 0 and enclosed > seen.stray then return true end
  if seen.stray >= enclosed then return false end
  if seen.spanning > 0 then
    if not is_rectangular(lines, first, false) then return true end
    if not is_rectangular(lines, first, true) then return false end
  elseif seen.needless > 0 then
    return false
  end
  local message = "%s, line %d: the quotes around a cell may be a spreadsheet's or the sentence's; "
    .. "set quotes = true to remove them, or false to keep them"
  return errors.raise(message, path, line_of.spanning or line_of.with_comma) --[[@as any]]
end

return cells

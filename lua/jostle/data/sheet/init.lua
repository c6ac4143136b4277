--- The rows of a table as a program or a spreadsheet saved it.
local cells = require("jostle.data.sheet.cells")
local errors = require("jostle.errors")
local files = require("jostle.files")
local layout = require("jostle.data.sheet.layout")
local log = require("jostle.log")
local new_tally = require("jostle.data.tally")
local options = require("jostle.options")

---@class jo.Sheet
---@field positions integer[] of the columns that were asked for
---@field names string[] of every column: the header's, in lower case, or else "column3"
---@field has_header boolean
---@field wanted fun(row: jo.SheetRow): string[] its cells in those columns
---@field each fun(visit: fun(row: jo.SheetRow)) the rows of data; then it reports what it skipped

local MOST_CELLS_WITH_CR = 4

local function names_of(header, width)
  local names, taken = {}, { [""] = true }
  for position = 1, width do
    local name = layout.name(header and header[position] or "")
    names[position], taken[name] = taken[name] and "column" .. position or name, true
  end
  return names
end

local function repeats(row, header)
  for i = 1, cells.filled(header) do
    if row[i] ~= header[i] then return false end
  end
  return true
end

--- Rows that end in CR, in a file that also has an LF, read as one row with CR in many cells.
local function holds_many_rows(row)
  local count = 0
  for i = 1, #row > MOST_CELLS_WITH_CR and #row or 0 do
    count = count + (row[i]:find("\r", 1, true) and 1 or 0)
  end
  return count > MOST_CELLS_WITH_CR
end

local function check_row(path, row, sheet, found, may_be_blank)
  local function refuse(format, ...)
    errors.raise("%s, line %d: " .. format, path, row.line, ...)
  end
  if holds_many_rows(row) then
    refuse("some rows seem to end in CR and others in LF; save the table with LF or CRLF")
  end
  if row.fault then refuse("%s; if quotes are part of the text, set quotes = false", row.fault) end
  local separator = found.separator == "\t" and "tab" or errors.show(found.separator)
  if cells.filled(row) > #sheet.names and #sheet.names > 1 then
    local message = "%d cells where the table has %d; a text that holds a %s must be in quotes"
    refuse(message, cells.filled(row), #sheet.names, separator)
  end
  for _, position in ipairs(sheet.positions) do
    if
      not row[position] and not (may_be_blank and position == sheet.positions[#sheet.positions])
    then
      local name = found.header and sheet.names[position]
      local message = "column %s is missing: cut at each %s, the row has %d cell%s"
      refuse(
        message,
        name and errors.show(name) or position,
        separator,
        #row,
        #row == 1 and "" or "s"
      )
    end
  end
end

--- Opens a table. Rows above the header, empty rows and repeats of the header are skipped and
--- counted; a row that is malformed, too long, or without a wanted column is an error.
---@param path string
---@param request jo.SheetRequest
---@return jo.Sheet
return function(path, request)
  local lines = files.read_table_lines(path)
  local declared = (lines[1] or ""):match('^"?[Ss][Ee][Pp]=(.)"?%s*$') -- Excel's convention
  local first = declared and 2 or 1
  local separator = request.separator or declared
  local found = layout.find(path, lines, first, options.merge(request, { separator = separator }))
  local header, quotes = found.header, request.quotes
  if quotes == nil then
    quotes = found.separator ~= "\t" or cells.has_quoting(path, lines, first)
  end
  if not separator and found.separator ~= request.usual_separator and not header then
    log.info(
      "%s: cells are cut at each %s",
      path,
      found.separator == "\t" and "tab" or found.separator
    )
  end
  local names = names_of(header, found.width or cells.filled(header or {}))
  local sheet = { positions = found.positions, names = names, has_header = header ~= nil }

  function sheet.wanted(row)
    local texts = {}
    for i, position in ipairs(found.positions) do
      texts[i] = row[position] or ""
    end
    return texts
  end

  function sheet.each(visit)
    local tally, heading = new_tally(path), nil
    for row in cells.rows(lines, first, found.separator, quotes) do
      if cells.filled(row) == 0 then
        tally:add("skipped empty rows", row.line)
      elseif header and row.line < header.line then
        tally:add("skipped rows above the header", row.line)
      elseif header and not heading then
        heading = row
      elseif heading and repeats(row, heading) then
        tally:add("skipped repeats of the header", row.line)
      else
        check_row(path, row, sheet, found, request.last_optional)
        if #row < #names then tally:add("rows that lack their last cells", row.line) end
        visit(row)
      end
    end
    tally:report()
  end
  return sheet
end

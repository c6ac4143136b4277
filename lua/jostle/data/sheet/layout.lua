--- Finds a table's separator and header from its first rows, or says what is ambiguous.
local cells = require("jostle.data.sheet.cells")
local errors = require("jostle.errors")
local options = require("jostle.options")
local words = require("jostle.metrics.words")

local layout = {}

layout.SEPARATORS = { "\t", ",", ";", "|" }
local SAMPLE_ROWS, HEADER_ROWS = 100, 20
local FOLDED = { tokenize = "none", lowercase = true }

--- A column's name as it is compared: in lower case, with plain spaces and none around it.
---@param text string
---@return string
function layout.name(text)
  return table.concat(words.split(text, FOLDED), " ")
end

--- The first rows that are not empty, cut at `separator`. `width` is their commonest length.
local function sample_of(lines, first, separator, quotes)
  local sample, counts, after_gap = { separator = separator, width = 1, split = 0 }, { 0 }, false
  for row in cells.rows(lines, first, separator, quotes ~= false) do
    local is_empty = cells.filled(row) == 0
    if not is_empty then
      sample[#sample + 1] = options.merge(row, { after_gap = after_gap })
      if #row > 1 then sample.split = sample.split + 1 end
      if #row > 1 and (separator == "\t" or not row.fault) then
        counts[#row] = (counts[#row] or 0) + 1
        if counts[#row] > counts[sample.width] then sample.width = #row end
      end
    end
    after_gap = is_empty
    if #sample == SAMPLE_ROWS then break end
  end
  sample.regular = counts[sample.width]
  return sample
end

local function names_in(row)
  local names = {}
  for position, text in ipairs(row) do
    names[position] = layout.name(text)
  end
  return names
end

--- The position of each of `columns` in a row of names, or nil if one is not there.
local function positions_in(path, row, columns)
  local positions, repeated = {}, nil
  row.names = row.names or names_in(row)
  for i, column in ipairs(columns) do
    positions[i] = type(column) == "number" and column or nil
    local wanted = not positions[i] and layout.name(column)
    for position, name in ipairs(wanted and row.names or {}) do
      if name == wanted then
        repeated = positions[i] and column or repeated
        positions[i] = position
      end
    end
    if not positions[i] then return nil end
  end
  errors.check(not repeated, '%s, line %d: two columns are named "%s"', path, row.line, repeated)
  return positions
end

local function find_by_names(path, samples, choices)
  for _, sample in ipairs(samples) do
    for n = 1, math.min(#sample, HEADER_ROWS) do
      for _, columns in ipairs(choices) do
        local positions = positions_in(path, sample[n], columns)
        if positions then
          return { separator = sample.separator, header = sample[n], positions = positions }
        end
      end
    end
  end
end

--- The sample whose separator cuts most rows alike. Sentences seldom hold a tab, so tabs win.
---@return any sample
local function most_regular(path, samples)
  local best, rival = samples[1], nil
  for _, sample in ipairs(samples) do
    if sample.separator == "\t" and sample.split > #sample / 2 then return sample end
    if sample.regular > math.max(best.regular, #sample / 2) then
      best, rival = sample, nil
    elseif sample ~= best and sample.regular == best.regular and sample.regular > 0 then
      rival = sample
    end
  end
  if not rival or best.separator == "\t" then return best end
  local message = '%s: its rows can be cut at "%s" or at "%s"; set separator to one of them'
  return errors.raise(message, path, best.separator, rival.separator)
end

local function is_phrase(text)
  return text:sub(-4):find("[.!?]%p*$") or text:find("%S +%S+ +%S")
end

local function any(row, test)
  for _, text in ipairs(row) do
    if test(text) then return true end
  end
  return false
end

local function has_sentences_below(sample, n)
  local count = 0
  for below = n + 1, #sample do
    count = count + (any(sample[below], is_phrase) and 1 or 0)
  end
  return count > (#sample - n) / 2
end

--- A row of bare names with sentences below it, at the top or after an empty row; and the first row
--- that is more than a title.
local function likely_header(sample)
  local likely, first
  for n = 1, math.min(#sample, HEADER_ROWS) do
    local row = sample[n]
    if cells.filled(row) >= math.min(2, sample.width) then
      first = first or row
      if any(row, is_phrase) then
        if likely then break end
      elseif (row == first or row.after_gap) and not any(row, tonumber) then
        likely = has_sentences_below(sample, n) and row or likely
      end
    end
  end
  return likely, first
end

local function listed(row)
  local shown = {}
  for i = 1, math.min(cells.filled(row), 12) do
    shown[i] = errors.show(row[i])
  end
  return table.concat(shown, ", ")
end

local function refuse_names(path, row, columns)
  for _, column in ipairs(columns) do
    if not positions_in(path, row, { column }) then
      local message = "%s, line %d: no column is named %s; the row has %s"
      errors.raise(message, path, row.line, errors.show(column), listed(row))
    end
  end
end

local function is_name(column)
  return type(column) == "string"
end

---@class jo.SheetRequest
---@field columns (string|integer)[] names in the header, or positions
---@field usual? string[][] names that take the place of `columns` if a header has them
---@field last_optional? boolean a row may end before the last of `columns`
---@field usual_separator string
---@field separator? string
---@field header? boolean
---@field quotes? boolean

---@class jo.SheetLayout
---@field separator string
---@field header? jo.SheetRow
---@field positions integer[] of the columns asked for
---@field width? integer cells in a row, where there is no header

local function samples_of(lines, first, request)
  local usual = request.separator or request.usual_separator
  local samples = { sample_of(lines, first, usual, request.quotes) }
  for _, separator in ipairs(request.separator and {} or layout.SEPARATORS) do
    if separator ~= usual then
      samples[#samples + 1] = sample_of(lines, first, separator, request.quotes)
    end
  end
  return samples
end

---@param path string
---@param lines string[]
---@param first integer
---@param request jo.SheetRequest
---@return jo.SheetLayout
function layout.find(path, lines, first, request)
  local samples, named = samples_of(lines, first, request), any(request.columns, is_name)
  errors.check(samples[1][1], "%s is empty", path)
  errors.check(not named or request.header ~= false, "%s: columns with names need a header", path)
  local choices = named and { request.columns } or request.header ~= false and request.usual
  local found = choices and find_by_names(path, samples, choices)
  if found then return found end

  local sample = most_regular(path, samples)
  local likely, top = likely_header(sample)
  local header = likely or top or sample[1]
  if named then refuse_names(path, header, request.columns) end
  if likely and request.header == nil then
    local message = "%s, line %d: %s may be a header; name the columns to read, or set header"
    errors.raise(message, path, likely.line, listed(likely))
  end
  if request.header == nil and sample.width > 1 and cells.filled(sample[1]) == 1 then
    local message = "%s, line %d: the row has one cell, like a title; remove it, or set header"
    errors.raise(message, path, sample[1].line)
  end
  if request.header and request.usual and cells.filled(header) > #request.columns then
    errors.raise(
      "%s, line %d: name the columns to read, among %s",
      path,
      header.line,
      listed(header)
    )
  end
  return {
    separator = sample.separator,
    header = request.header and header or nil,
    positions = request.columns,
    width = not request.header and sample.width or nil,
  }
end

return layout

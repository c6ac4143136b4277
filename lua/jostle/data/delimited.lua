--- Pairs from the columns of a TSV or CSV file.
local builder = require("jostle.data.builder")
local errors = require("jostle.errors")
local files = require("jostle.files")
local log = require("jostle.log")
local open_sheet = require("jostle.data.sheet")
local options = require("jostle.options")

---@class jo.TableFileOptions
---@field source? string|integer a column's name or position; the usual names, or else 1
---@field target? string|integer|(string|integer)[] a list for several references; else 2
---@field header? boolean whether a row names the columns; found out by default
---@field separator? string found out by default
---@field quotes? boolean whether cells may be in quotes; in TSV, found out by default
---@field fields? boolean false drops the other columns

local COLUMN = options.either(options.string(), options.integer(nil, 1))
local RULES = {
  source = COLUMN,
  target = options.rule("a column's name or position, or a list of them", function(value)
    return COLUMN.accepts(value) or options.list(COLUMN).accepts(value) and value[1]
  end),
  header = options.boolean(),
  separator = options.rule("one character, other than a space or a quote", function(value)
    return type(value) == "string" and value:find('^[^ "\n\r\128-\255]$')
  end),
  quotes = options.boolean(),
  fields = options.boolean(true),
}

local function request_of(where, s, usual_separator)
  local is_told = s.source ~= nil
  errors.check(is_told == (s.target ~= nil), "%s: give both source and target, or neither", where)
  local targets = type(s.target) == "table" and s.target or { s.target or 2 }
  return options.merge(s, {
    columns = { s.source or 1, unpack(targets) },
    usual = not is_told and builder.USUAL_NAMES or nil,
    usual_separator = usual_separator,
  })
end

---@param where string
---@param usual_separator string
---@param path string
---@param given? jo.TableFileOptions
---@return jo.Corpus
return function(where, usual_separator, path, given)
  options.argument(where, "the file", path, files.PATH)
  local s = options.read(where, given, RULES)
  local sheet = open_sheet(path, request_of(where, s, usual_separator))
  local made, others = builder.new(path), s.fields and options.merge(sheet.names) or {}
  for _, position in ipairs(sheet.positions) do
    others[position] = nil
  end
  local has_others = false
  sheet.each(function(row)
    local fields, texts = {}, sheet.wanted(row)
    for position, name in pairs(others) do
      fields[name] = row[position] ~= "" and row[position] or nil
    end
    has_others = has_others or next(fields) ~= nil
    made:add(row.line, texts[1], texts[3] and { unpack(texts, 2) } or texts[2], fields)
  end)
  if has_others and not s.source and not sheet.has_header then
    local message = "%s has %d columns and no header; took the first two as source and target"
    log.warn(message, path, #sheet.names)
  end
  return made:finish()
end

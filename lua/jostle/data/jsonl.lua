--- Pairs from a file with a JSON object on each line.
local builder = require("jostle.data.builder")
local errors = require("jostle.errors")
local files = require("jostle.files")
local json = require("jostle.json")
local options = require("jostle.options")
local store = require("jostle.data.store")

---@class jo.JsonLinesOptions
---@field source? string a field, or a dotted way into one; the usual names by default
---@field target? string|string[] a list for several references
---@field fields? boolean false drops the other fields

local TEXTS = options.list(options.string())
local RULES = {
  source = options.string(),
  target = options.rule("a field's name, or a list of them", function(value)
    return type(value) == "string" or TEXTS.accepts(value) and value[1]
  end),
  fields = options.boolean(true),
}

local function decode(path, number, line)
  local ok, record = pcall(json.decode, line, "")
  if not ok then
    if errors.is_interrupt(record) then error(record, 0) end
    local cause = record:match(", line 1(, column .*)") or record:match(": JSON nested.*")
    local hint = line:find("^%s*[%[{]%s*$") and "; each record must be whole on its line" or ""
    errors.raise("%s, line %d%s%s", path, number, cause or (": " .. record), hint)
  end
  -- Lists and null have metatables.
  local is_object = type(record) == "table" and not getmetatable(record)
  errors.check(is_object, "%s, line %d: each line must be one JSON object", path, number)
  return record
end

-- The key that is `name`, in that letter case if there is one.
local function key_in(object, name)
  if object[name] ~= nil then return name end
  for _, key in ipairs(options.sorted_keys(object)) do
    if tostring(key):lower() == name:lower() then return key end
  end
end

-- The value that `name` leads to, and the object and key that hold it.
local function find(object, name)
  local key = key_in(object, name)
  if key then return object[key], object, key end
  local first, rest = name:match("^([^.]+)%.(.+)$")
  local inner = first and object[key_in(object, first)]
  if type(inner) == "table" then return find(inner, rest) end
end

local function listed(record)
  return table.concat(options.sorted_keys(record), ", "):sub(1, 200)
end

local function usual_names(place, record)
  for _, names in ipairs(builder.USUAL_NAMES) do
    if find(record, names[1]) and find(record, names[2]) then return unpack(names) end
  end
  return errors.raise("%s: set source and target to two of its fields: %s", place, listed(record))
end

-- A text or a list of texts. `taken` notes where it was.
local function text_of(place, record, name, taken)
  local value, holder, key = find(record, name)
  if value == nil then
    errors.raise("%s: the field %s is missing; it has %s", place, errors.show(name), listed(record))
  end
  local is_list = getmetatable(value) == getmetatable(json.list()) and TEXTS.accepts(value)
  if type(value) ~= "string" and not is_list then
    local shown = value == json.null and "null" or errors.show(value)
    errors.raise(
      "%s: %s must be a text or a list of texts, not %s",
      place,
      errors.show(name),
      shown
    )
  end
  for _, text in ipairs(is_list and value or { value }) do
    local fault = store.fault(text)
    if fault then errors.raise("%s: %s %s", place, errors.show(name), fault) end
  end
  taken[#taken + 1] = { holder, key }
  return value
end

local function targets_of(place, record, names, taken)
  if type(names) == "string" then return text_of(place, record, names, taken) end
  local all = {}
  for _, name in ipairs(names) do
    local value = text_of(place, record, name, taken)
    for _, text in ipairs(type(value) == "table" and value or { value }) do
      all[#all + 1] = text
    end
  end
  return all
end

local function without(record, taken)
  for _, place in ipairs(taken) do
    place[1][place[2]] = nil
  end
  for key, value in pairs(record) do
    local is_emptied = type(value) == "table" and not getmetatable(value) and next(value) == nil
    if value == json.null or is_emptied then record[key] = nil end
  end
  return record
end

---@param path string
---@param given? jo.JsonLinesOptions
---@return jo.Corpus
return function(path, given)
  options.argument("jo.data.jsonl", "the file", path, files.PATH)
  local s = options.read("jo.data.jsonl", given, RULES)
  local message = "jo.data.jsonl: give both source and target, or neither"
  errors.check((s.source == nil) == (s.target == nil), message)
  local made, number = builder.new(path), 0
  for line in files.lines(path) do
    number = number + 1
    if line:find("%S") then
      local record, taken = decode(path, number, line), {}
      local place = ("%s, line %d"):format(path, number)
      if not s.source then
        s.source, s.target = usual_names(place, record)
      end
      local source = text_of(place, record, s.source, taken)
      local target = targets_of(place, record, s.target, taken)
      source = type(source) == "table" and table.concat(source, " ") or source
      made:add(number, source, target, s.fields and without(record, taken) or {})
    else
      made.tally:add("skipped empty lines", number)
    end
  end
  return made:finish()
end

--- Labelled sentences for probing, in SentEval's layout or X-Probe's.
local builder = require("jostle.data.builder")
local cells = require("jostle.data.sheet.cells")
local errors = require("jostle.errors")
local files = require("jostle.files")
local open_sheet = require("jostle.data.sheet")
local options = require("jostle.options")

---@class jo.SentEvalOptions
---@field partition? "tr"|"va"|"te" only that one; all by default
---@field quotes? boolean as for `jo.data.tsv`

local PARTITION = options.one_of(nil, { "tr", "va", "te" })
local RULES = { partition = PARTITION, quotes = options.boolean() }

local function from_senteval(row, _)
  local last = cells.filled(row)
  if not PARTITION.accepts(row[1]:lower()) then
    return nil, "the partition must be tr, va or te, not " .. errors.show(row[1])
  end
  if last < 3 then return nil, "a row needs a partition, a label and a sentence" end
  return row[last], row[2], row[1]:lower()
end

local function from_xprobe(row, partition)
  if cells.filled(row) ~= 2 or row[1] == "" then
    return nil, "a row needs a sentence and a label, or a partition, a label and a sentence"
  end
  return row[1], row[2], partition
end

local function add_file(made, path, s)
  local named = ("/" .. path:lower()):match("^.*/([^.]*)")
  named = PARTITION.accepts(named) and named or nil
  local request = { columns = { 1, 2 }, usual_separator = "\t", header = false, quotes = s.quotes }
  local read_row
  open_sheet(path, request).each(function(row)
    local has_partition = cells.filled(row) > 2 or PARTITION.accepts(row[1])
    read_row = read_row or has_partition and from_senteval or from_xprobe
    local sentence, label, partition = read_row(row, named)
    errors.check(sentence, "%s, line %d: %s", path, row.line, label)
    errors.check(label ~= "", "%s, line %d: the label is empty", path, row.line)
    if not s.partition or partition == s.partition then
      made:add(row.line, sentence, label, { label = label, partition = partition })
    end
  end)
end

local function files_in(folder)
  local paths = {}
  for _, partition in ipairs { "tr", "va", "te" } do
    local path = ("%s/%s.txt"):format(folder, partition)
    paths[#paths + 1] = files.exists(path) and path
      or files.exists(path .. ".gz") and path .. ".gz"
      or nil
  end
  errors.check(paths[1], "%s holds none of tr.txt, va.txt and te.txt", folder)
  return paths
end

---@param path string
---@param given? jo.SentEvalOptions
---@return jo.Corpus
return function(path, given)
  options.argument("jo.data.senteval", "the path", path, files.PATH)
  local s = options.read("jo.data.senteval", given, RULES)
  local made = builder.new(s.partition and ("partition %s of %s"):format(s.partition, path) or path)
  for _, file in ipairs(files.is_folder(path) and files_in(path) or { path }) do
    add_file(made, file, s)
  end
  return made:finish()
end

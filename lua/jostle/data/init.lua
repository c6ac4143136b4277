--- `jo.data`: the ways to make a corpus.
local corpus = require("jostle.data.corpus")
local files = require("jostle.files")
local native = require("jostle.native")
local options = require("jostle.options")
local store = require("jostle.data.store")

local data = {}

--- Pairs the lines of two UTF-8 files, plain or gzip. Empty lines stay, so pairs stay aligned.
---
---     local train = jo.data.parallel("train.de.gz", "train.en.gz")
---@param source_path string
---@param target_path string
---@return jo.Corpus
function data.parallel(source_path, target_path)
  options.argument("jo.data.parallel", "the source file", source_path, files.PATH)
  options.argument("jo.data.parallel", "the target file", target_path, files.PATH)
  return corpus.new(store.read(source_path, target_path), {})
end

local ITEMS = options.rule("a list of pairs", store.is_list)

--- A corpus of `{ source, target }` items, by position or by name. Other names become fields.
---
---     jo.data.pairs { { "Guten Tag.", "Hello." }, { source = "Ja.", target = "Yes.", label = 1 } }
---@param items table[]
---@return jo.Corpus
function data.pairs(items)
  options.argument("jo.data.pairs", "its argument", items, ITEMS)
  local handle, extras = store.new(), {}
  for index, item in ipairs(items) do
    native.poll()
    local fields = store.add_item(handle, item, index, "jo.data.pairs: item", index)
    extras[index] = next(fields) and fields
  end
  return corpus.new(handle, extras)
end

local M2 = { annotator = options.integer(nil, 0) }

--- The sentences of an M2 file. `fields.references` has each annotator's correction, the target is
--- the first of them, and `fields.edits` is what `jo.metrics.m2` scores against.
---
---     local test = jo.data.m2("conll14.m2")
---@param path string
---@param given? { annotator?: integer } keep this annotator alone
---@return jo.Corpus
function data.m2(path, given)
  options.argument("jo.data.m2", "the file", path, files.PATH)
  local annotator = options.read("jo.data.m2", given, M2).annotator
  return data.pairs(require("jostle.data.m2")(path, annotator))
end

return data

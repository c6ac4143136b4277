--- A corpus made from a file's records, one at a time.
local corpus = require("jostle.data.corpus")
local errors = require("jostle.errors")
local native = require("jostle.native")
local new_tally = require("jostle.data.tally")
local shifts = require("jostle.data.shifts")
local store = require("jostle.data.store")

---@class jo.CorpusBuilder
---@field tally jo.ReaderTally
---@field package path string
---@field package handle any
---@field package extras table<integer, table>
---@field package lines integer[]
---@field package size integer
local Builder = {}
Builder.__index = Builder

local builder = {}

--- The names of a source and a target that are recognised without being told.
builder.USUAL_NAMES = {
  { "source", "target" },
  { "src", "tgt" },
  { "input", "output" },
  { "document", "summary" },
  { "article", "highlights" },
  { "dialogue", "summary" },
}

---@param path string
---@return jo.CorpusBuilder
function builder.new(path)
  local self = { path = path, handle = store.new(), extras = {}, size = 0, tally = new_tally(path) }
  self.lines = {}
  return setmetatable(self, Builder)
end

local is_blank = store.is_blank

--- Adds a pair. Where a file has several references, those that are not blank become a field.
---@param line integer?
---@param source string
---@param target string|string[]
---@param fields table
function Builder:add(line, source, target, fields)
  if type(target) == "table" then
    local references = {}
    for _, text in ipairs(target) do
      references[#references + 1] = not is_blank(text) and text or nil
    end
    references[1] = references[1] or ""
    target, fields.references = references[1], references
  end
  local fault = store.fault(source) or store.fault(target)
  if fault then
    errors.raise("%s%s: a text %s", self.path, line and ", line " .. line or "", fault)
  end
  if is_blank(source) or is_blank(target) then
    self.tally:add("kept pairs with an empty side", line)
  end
  self.size = self.size + 1
  native.retrying(native.C.jo_corpus_add, self.handle, source, #source, target, #target, self.size)
  self.extras[self.size] = next(fields) and fields
  self.lines[self.size] = line
end

--- Reports what was noted, and gives the corpus, which may not be empty.
---@return jo.Corpus
function Builder:finish()
  self.tally:report()
  errors.check(self.size > 0, "%s has no pairs", self.path)
  local made = corpus.new(self.handle, self.extras, self.lines[1] and self.lines)
  shifts.warn(made, self.path)
  return made
end

return builder

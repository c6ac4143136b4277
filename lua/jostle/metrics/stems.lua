--- Word stems, by the Snowball stemmers.
local ffi = require("ffi")
local native = require("jostle.native")
local options = require("jostle.options")

local C = native.C
local stems = {}

local names, listed = {}, C.jo_stemmer_names()
while listed[#names] ~= nil do
  names[#names + 1] = ffi.string(listed[#names])
end

--- The rule of a `stem` option.
stems.OPTION = options.one_of("porter", { "none", unpack(names) })

local new_stemmer = native.constructor("jo_stemmer", C.jo_stemmer_free)
local stemmers, stem = {}, ffi.new("jo_span") --[[@as any]]

--- The stem of a lower-case word.
---@param word string
---@param name string what `stems.OPTION` accepts
---@return string
function stems.of(word, name)
  if name == "none" then return word end
  stemmers[name] = stemmers[name] or new_stemmer(C.jo_stemmer_new, name)
  native.check(C.jo_stem(stem, stemmers[name], word, #word))
  return ffi.string(stem.bytes, stem.size)
end

return stems

-- SentencePiece models, through the check in C++ and the reader in Lua, and tokenizer.json.
local files = require("jostle.files")
local jo = require("jostle")
local json = require("jostle.json")
local read_tokenizer = require("jostle.hub.read_tokenizer")
local spiece = require("jostle.hub.spiece")
local subject = require("tests.fuzz.subject")
local toy = require("tests.support.toy")

local TEXT = "rot  hund ﬁ Ａ½ é\204\129 ẞ 한 😀 <extra_id_0> </s> the dog"
local DESCRIBED = { eos = 3, pad = 0, start = 2, architecture = { vocab_size = 1000 } }

local function use(tokenizer)
  tokenizer:decode(tokenizer:encode(TEXT))
  tokenizer:decode(tokenizer:ordinary_ids())
  tokenizer:piece(tokenizer:size() - 1)
end

local unigram = jo.tokenizer.train(toy.corpus(200), { vocab_size = 40, algorithm = "unigram" })
local saved = subject.files_of(function(folder)
  toy.model({ preset = "t5-small", tokenizer = unigram }):export(folder)
  toy.tokenizer():save(folder .. "/bpe.model")
end)

-- The normalisation table is nearly all of a model, and would get nearly all of the changes.
local function without_table(bytes)
  local model = spiece.parse(bytes, "the seed")
  model.settings = require("jostle.protobuf").field(2, model.algorithm == "BPE" and "\24\2" or "")
  return spiece.serialise(model)
end

local described = json.decode(saved["tokenizer.json"])
described.normalizer.precompiled_charsmap = ""
described.normalizer =
  { type = "Sequence", normalizers = { described.normalizer, { type = "Strip" } } }

local function load(path)
  use(jo.tokenizer.load(path))
end

local function from_hub(_, folder)
  local found = {}
  for key, name in pairs {
    spiece = "spiece.model",
    tokenizer = "tokenizer.json",
    added = "added.json",
  } do
    found[key] = files.exists(folder .. "/" .. name) and folder .. "/" .. name or nil
  end
  use(read_tokenizer(found, DESCRIBED))
end

local small = without_table(saved["spiece.model"])
local added =
  { ["spiece.model"] = small, ["added.json"] = json.encode { ["<new>"] = unigram:size() } }

return {
  subject.new("table", "spiece.model", saved["bpe.model"], load),
  subject.new("bpe", "spiece.model", without_table(saved["bpe.model"]), load),
  subject.new("unigram", "spiece.model", small, load),
  subject.new("protobuf", "spiece.model", small, from_hub),
  subject.new("described", "tokenizer.json", json.encode(described), from_hub),
  subject.new("added", "added.json", added, from_hub),
}

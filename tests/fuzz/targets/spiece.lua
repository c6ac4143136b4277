-- SentencePiece models, through the check in C++ and the reader in Lua.
local subject = require("tests.fuzz.subject")
local tokenizers = require("tests.fuzz.tokenizers")

local bpe, without_table = tokenizers.saved["bpe.model"], tokenizers.without_table
local unigram = without_table(tokenizers.saved["spiece.model"])

return {
  subject.new("table", "spiece.model", bpe, tokenizers.load),
  subject.new("bpe", "spiece.model", without_table(bpe), tokenizers.load),
  subject.new("unigram", "spiece.model", unigram, tokenizers.load),
  subject.new("protobuf", "spiece.model", unigram, tokenizers.from_hub),
}

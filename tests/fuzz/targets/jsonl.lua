-- JSON lines.
local subject = require("tests.fuzz.subject")

local reader = subject.corpus_reader

local JSONL = [[
{"source": "Es regnet.", "target": "It is raining.", "id": 1, "note": null}
{"Source": ["Ja,", "gern."], "target": ["Yes, gladly.", "Gladly."], "tags": {"a": [1]}}
]]
local NESTED = '{"translation": {"de": "Es regnet.", "en": "It rains."}, "other": ["Rain."]}\n'
local DOTTED = { source = "translation.de", target = { "translation.en", "other" } }

return {
  subject.new("jsonl", "a.jsonl", JSONL, reader("jsonl")),
  subject.new("dotted", "a.jsonl", NESTED:rep(2), reader("jsonl", DOTTED)),
}

-- JSON lines, SQuAD and M2.
local jo = require("jostle")
local subject = require("tests.fuzz.subject")

local JSONL = [[
{"source": "Es regnet.", "target": "It is raining.", "id": 1, "note": null}
{"Source": ["Ja,", "gern."], "target": ["Yes, gladly.", "Gladly."], "tags": {"a": [1]}}
]]
local NESTED = '{"translation": {"de": "Es regnet.", "en": "It rains."}, "other": ["Rain."]}\n'
local SQUAD = [[{"version": "1.1", "data": [{"title": "Züge", "paragraphs": [
  {"context": "Der Zug nach Köln fährt um acht.", "qas": [
    {"id": "a", "question": "Wann?", "answers": [{"text": "um acht", "answer_start": 24}]},
    {"id": "b", "question": "Warum?", "answers": [], "is_impossible": true}]}]}]}]]
local M2 = [[
S We was late for train .
A 1 2|||Verb|||were||are|||REQUIRED|||-NONE-|||0
A 4 4|||Det|||the|||REQUIRED|||-NONE-|||0
A 2 4|||Other|||-NONE-|||REQUIRED|||-NONE-|||1

S It rains .
A -1 -1|||noop|||-NONE-|||REQUIRED|||-NONE-|||0
]]

local function reader(name, given)
  return function(path)
    jo.data[name](path, given):fingerprint()
  end
end

local function score_m2(path)
  local corpus = jo.data.m2(path):take(4):filter(function(pair)
    return #pair.source + #pair.target < 500
  end)
  local score = jo.metrics.evaluate("m2", corpus:targets(), corpus).score
  subject.expect(score >= 0 and score <= 100, "a score out of range")
end

local DOTTED = { source = "translation.de", target = { "translation.en", "other" } }

return {
  subject.new("jsonl", "a.jsonl", JSONL, reader("jsonl")),
  subject.new("dotted", "a.jsonl", NESTED:rep(2), reader("jsonl", DOTTED)),
  subject.new("questions", "a.json", SQUAD, reader("squad")),
  subject.new("answers", "a.json", SQUAD, reader("squad", { task = "question_answering" })),
  subject.new("m2", "a.m2", M2, score_m2),
}

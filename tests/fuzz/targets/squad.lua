-- SQuAD, for either task.
local subject = require("tests.fuzz.subject")

local reader = subject.corpus_reader

local SQUAD = [[{"version": "1.1", "data": [{"title": "Züge", "paragraphs": [
  {"context": "Der Zug nach Köln fährt um acht.", "qas": [
    {"id": "a", "question": "Wann?", "answers": [{"text": "um acht", "answer_start": 24}]},
    {"id": "b", "question": "Warum?", "answers": [], "is_impossible": true}]}]}]}]]

return {
  subject.new("questions", "a.json", SQUAD, reader("squad")),
  subject.new("answers", "a.json", SQUAD, reader("squad", { task = "question_answering" })),
}

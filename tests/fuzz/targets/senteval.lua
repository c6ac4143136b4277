-- Probing tasks, as SentEval and X-Probe write them.
local subject = require("tests.fuzz.subject")

local reader = subject.corpus_reader

local SENTEVAL = "tr\tPAST\tThe train left .\nva\tPRES\tIt rains .\nte\tPAST\tWe walked .\n"

return {
  subject.new("senteval", "a.txt", SENTEVAL, reader("senteval")),
  subject.new("xprobe", "te.txt", "Der Zug fuhr .\tPast\nEs regnet .\tPres\n", reader("senteval")),
}

-- Lines, gzip, and the tables of TSV, CSV and SentEval.
local files = require("jostle.files")
local gzip = require("tests.support.gzip")
local jo = require("jostle")
local subject = require("tests.fuzz.subject")

local LINES = "\239\187\191Der Zug ist weg.\r\n\nWir gehen zu Fuß.\nEs regnet."
local TSV = 'Der Zug ist weg.\tThe train has gone.\t1\nSie sagt "nein".\tShe says "no".\t2\n'
local QUOTED = '"source"\t"target"\n"Ja, gern."\t"Yes, ""gladly""."\n"Zwei\nZeilen."\t"Two."\n'
local CSV = 'sep=;\nOur sentences;;\n\nGerman;English;Note\r\n"Ja; gern.";"Say ""yes"".";a\n;;\n'
  .. 'German;English;Note\nEs regnet.;"It is\nraining."\n'
local PLAIN_CSV = 'id,src,tgt\n1,Es regnet.,It is raining.\n2,"Ja, gern.","Yes, gladly."\n'
local SENTEVAL = "tr\tPAST\tThe train left .\nva\tPRES\tIt rains .\nte\tPAST\tWe walked .\n"

local function parallel(path, folder)
  local corpus = jo.data.parallel(path, { folder .. "/other", folder .. "/other" })
  local lines = files.read_lines(path)
  for i, source in ipairs(corpus:sources()) do
    subject.expect(source == lines[i], "a pair out of step")
  end
  files.read_unpacked(path, 1)
end

local function reader(name, given)
  return function(path)
    jo.data[name](path, given):fingerprint()
  end
end

return {
  subject.new("lines", "a", { a = LINES, other = LINES }, parallel),
  subject.new("gzip", "a.gz", { ["a.gz"] = gzip(LINES), other = LINES }, parallel),
  subject.new("tsv", "a.tsv", TSV, reader("tsv")),
  subject.new("quoted", "a.tsv", QUOTED, reader("tsv")),
  subject.new("csv", "a.csv", PLAIN_CSV, reader("csv")),
  subject.new(
    "named",
    "a.csv",
    CSV,
    reader("csv", { source = "german", target = { "English", 1 } })
  ),
  subject.new("senteval", "a.txt", SENTEVAL, reader("senteval")),
  subject.new("xprobe", "te.txt", "Der Zug fuhr .\tPast\nEs regnet .\tPres\n", reader("senteval")),
}

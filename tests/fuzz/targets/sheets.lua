-- Tables as TSV and CSV.
local subject = require("tests.fuzz.subject")

local reader = subject.corpus_reader

local TSV = 'Der Zug ist weg.\tThe train has gone.\t1\nSie sagt "nein".\tShe says "no".\t2\n'
local QUOTED = '"source"\t"target"\n"Ja, gern."\t"Yes, ""gladly""."\n"Zwei\nZeilen."\t"Two."\n'
local CSV = 'sep=;\nOur sentences;;\n\nGerman;English;Note\r\n"Ja; gern.";"Say ""yes"".";a\n;;\n'
  .. 'German;English;Note\nEs regnet.;"It is\nraining."\n'
local PLAIN_CSV = 'id,src,tgt\n1,Es regnet.,It is raining.\n2,"Ja, gern.","Yes, gladly."\n'

return {
  subject.new("tsv", "a.tsv", TSV, reader("tsv")),
  subject.new("quoted", "a.tsv", QUOTED, reader("tsv")),
  subject.new("macintosh", "a.csv", (PLAIN_CSV:gsub("\n", "\r")), reader("csv")),
  subject.new("csv", "a.csv", PLAIN_CSV, reader("csv")),
  subject.new(
    "named",
    "a.csv",
    CSV,
    reader("csv", { source = "german", target = { "English", 1 } })
  ),
}

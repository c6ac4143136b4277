--- CLAPS against its baselines, and against itself without the imposter or the distant target.
local PAPER_BEAM = 4

local study = require("jostle.study").open {
  name = "claps_baselines",
  description = "Compares CLAPS with its baselines and its two ablations.",
  variants = {
    "mle",
    "alpha-0.7",
    "alpha-2",
    "ssmba",
    "mle-continued", -- The next row also trains on from MLE, so this is its fair rival.
    "word-dropout-contrastive",
    "r3f",
    "naive-contrastive",
    "claps-no-negative",
    "claps-no-positive",
    "claps",
  },
}

-- A temperature cannot change a greedy search, so α-MLE needs a beam.
local decode = study.task.decode
if not study.given.beam and (decode.beam or 1) == 1 then decode.beam = PAPER_BEAM end

local results = study:run {}
local title = ("%s: CLAPS and its baselines, beam %d"):format(study.task.title, decode.beam)
study:save(results:table { title = title, also = { "updates" } })
study:close()

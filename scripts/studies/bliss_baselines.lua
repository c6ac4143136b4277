--- BLISS against the other ways of perturbing a training pair.
local study = require("jostle.study").open {
  name = "bliss_baselines",
  description = "Compares BLISS with word dropout, blank, local shuffle, SeqMix and SwitchOut.",
  variants = {
    "mle",
    "word-dropout",
    "blank",
    "local-shuffle",
    "seqmix",
    "switchout",
    "bliss",
    "bliss-switchout",
  },
}

local results = study:run {}
local title = study.task.title .. ": BLISS and its baselines"
study:save(results:table { title = title, also = { "perturbed" } })
study:close()

--- BLISS against the other ways of perturbing a training pair.
local study = require("jostle.study").open {
  name = "bliss_baselines",
  description = "Compares BLISS with word dropout, blank, local shuffle, SeqMix and SwitchOut.",
}

local results = study:run {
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
study:save(results:table { title = study.task.title .. ": BLISS and its baselines" })
study:close()

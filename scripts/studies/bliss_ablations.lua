--- BLISS against itself with one part taken away.
local columns = require("jostle.study.columns")

local study = require("jostle.study").open {
  name = "bliss_ablations",
  description = "Compares BLISS with its four ablations, and with plain training.",
  variants = {
    "bliss",
    "bliss-no-augmentation",
    "bliss-no-smooth",
    "bliss-no-token",
    "bliss-no-position",
    "mle",
  },
}

local results = study:run { metrics = columns(study.task) }
local title = study.task.title .. ": ablations of BLISS"
study:save(results:table { title = title, also = { "perturbed" } })
study:close()

--- BLISS against itself with one part taken away.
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

local results = study:run {}
local title = study.task.title .. ": ablations of BLISS"
study:save(results:table { title = title, also = { "perturbed" } })
study:close()

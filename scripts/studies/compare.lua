--- Any variants side by side: their scores, and their curves in training.
local study = require("jostle.study").open {
  name = "compare",
  description = "Compares variants on the test set, with the p-values of both tests.",
  variants = { "mle", "bliss", "claps" },
  arguments = { { "--validation", "on the validation pairs instead, to choose settings by" } },
}
local task, validation = study.task, study.given.validation

local scored = validation and task.valid or task.test
local results = study:run { test = scored }
local title = ("%s, %d %s pairs"):format(
  task.title,
  scored:size(),
  validation and "validation" or "test"
)
local scores = results:table { title = title, p_values = true, also = { "updates", "perturbed" } }
study:save(scores, validation and "validation")
study:save(results:plot_training { values = { "nll" } }, "training")
study:close()

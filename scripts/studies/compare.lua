--- Any variants side by side: their scores on the test set, and their curves in training.
local study = require("jostle.study").open {
  name = "compare",
  description = "Compares variants on the test set, with the p-values of both tests.",
  variants = { "mle", "bliss", "claps" },
}

local results = study:run {}
local title = ("%s, %d test pairs"):format(study.task.title, study.task.test:size())
study:save(results:table { title = title, p_values = true, also = { "updates", "perturbed" } })
study:save(results:plot_training { values = { "nll" } }, "training")
study:close()

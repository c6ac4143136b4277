--- How each method's score falls as test sources are shuffled, or their tokens replaced.
local jo = require("jostle")

local KINDS = { "shuffle", "replace" }

local study = require("jostle.study").open {
  name = "noise",
  description = "Plots scores against the rate of noise in the test sources.",
  variants = { "mle", "word-dropout", "switchout", "bliss", "claps" },
  arguments = {
    { "--rates RATE...", "shares of tokens (default: 0.02 0.04 0.08 0.16)", jo.options.fraction() },
  },
}

local results = study:run {
  metrics = { study.task.metrics[1] },
  noise = { kinds = KINDS, rates = study.given.rates },
}
for _, kind in ipairs(KINDS) do
  study:save(results:noise_table { kind = kind }, kind)
  study:save(results:plot_noise { kind = kind }, kind)
end
for _, kind in ipairs(KINDS) do
  study:save(results:plot_noise { kind = kind, scaled = true }, kind .. "-scaled")
end
study:close()

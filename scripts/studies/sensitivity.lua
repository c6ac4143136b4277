--- How much BLISS's score depends on γ and the two α, each varied alone.
local jo = require("jostle")

local merge = jo.options.merge

local study = require("jostle.study").open {
  name = "sensitivity",
  description = "Box-plots BLISS's score as each setting is scaled, against plain training.",
  arguments = {
    { "--factors X...", "on each setting (default: 0.5 0.75 1 1.25 1.5)", jo.options.positive() },
  },
}
local task, factors = study.task, study.given.factors or { 0.5, 0.75, 1, 1.25, 1.5 }

-- The default is no single share, so outside the paper's presets one stands in that suits captions.
local usual = task.bliss.preset and task.bliss or { alpha = 0.3 }
local unscaled = usual == task.bliss and study.catalogue.bliss
  or {
    name = "bliss-alpha-0.3",
    title = "BLISS, α = 0.3",
    recipe = { jo.loss.nll(task.nll), jo.bliss(usual) },
  }
local shuffle, replace = unpack(jo.bliss(usual))
local SETTINGS = {
  { key = "gamma", title = "γ", usual = shuffle.settings.gamma },
  { key = "alpha_shuffle", title = "α shuffle", usual = shuffle.settings.alpha },
  { key = "alpha_replace", title = "α replace", usual = replace.settings.alpha },
}

local function scaled(setting, factor)
  if factor == 1 then return unscaled end
  local value = setting.usual * factor
  return {
    name = ("bliss-%s-%g"):format(setting.key, value),
    title = ("BLISS, %s = %g"):format(setting.title, value),
    recipe = { jo.loss.nll(task.nll), jo.bliss(merge(usual, { [setting.key] = value })) },
  }
end

local variants = { study.catalogue.mle, unscaled }
for _, setting in ipairs(SETTINGS) do
  for _, factor in ipairs(factors) do
    table.insert(variants, scaled(setting, factor))
  end
end
local metric = task.metrics[1]
local results = study:run { variants = variants, metrics = { metric } }
study:save(results:table { title = task.title .. ": BLISS's settings", also = { "perturbed" } })

local found = {}
for _, row in ipairs(results.rows) do
  found[row.variant] = row[metric]
end

-- A box holds every run: each factor with each seed.
local boxes = {}
for i, setting in ipairs(SETTINGS) do
  local values = {}
  for _, factor in ipairs(factors) do
    local scores = (found[scaled(setting, factor).name] or { scores = {} }).scores
    table.move(scores, 1, #scores, #values + 1, values)
  end
  boxes[i] = { name = setting.title, values = values }
end
study:save(jo.plot.boxes(boxes, {
  baseline = found.mle and found.mle.mean,
  baseline_label = "MLE",
  y_label = results.metrics[1].title,
}))
study:close()

--- The papers' claims beside later methods: clean text, noise that no recipe trains on, and an attack.
local folder = require("jostle.tasks.folder")
local jo = require("jostle")
local seeds = require("jostle.study.seeds")

local study = require("jostle.study").open {
  name = "claims",
  description = "Compares recipes on clean text, misspellings, keyboard slips and HotFlip.",
  variants = {
    "mle",
    "bliss",
    "bliss-published",
    "claps",
    "claps-published",
    "switchout",
    "r-drop",
    "simcut",
    "both-ways",
    "bi-r-drop",
  },
  arguments = {
    {
      "--dropouts RATE...",
      "to set against the preset's (default: 0.1 0.3)",
      jo.options.fraction(),
    },
    { "--misspellings FILE", "a list of them (default: the English of Belinkov and Bisk)" },
  },
}
local given, task = study.given, study.task

--- What settings are chosen by: other dropouts, and each variant beside its published form. One
--- seed, on the validation pairs.
local function validation_table()
  ---@type (string|table)[]
  local variants = { "mle" }
  for n, rate in ipairs(given.dropouts or { 0.1, 0.3 }) do
    variants[n + 1] = {
      name = ("dropout-%g"):format(rate),
      title = ("MLE, dropout %g"):format(rate),
      recipe = { jo.loss.nll(task.nll) },
      model = function()
        local model = task.model()
        model.config.dropout = rate
        return model
      end,
    }
  end
  for _, name in ipairs(study.variants) do
    variants[#variants + 1] = name
    variants[#variants + 1] = study.catalogue[name .. "-published"]
  end
  local results = study:run { variants = variants, test = task.valid, seeds = { 1 } }
  return results:table { title = "On the validation pairs", also = { "updates" } }
end

local function consistencies(results, kind)
  local found = {}
  for _, run in ipairs(results.runs) do
    found[run.variant] = found[run.variant] or {}
    found[run.variant][run.seed] = run.decoded
      and jo.metrics.robustness({
        sources = task.test:sources(),
        perturbed = task.test:sources(), -- Consistency reads the outputs alone.
        outputs = results:outputs(run.variant, run.seed),
        perturbed_outputs = results:outputs(run.variant, run.seed, tostring(kind)),
      }).consistency.score
  end
  return found
end

local function consistency_table(results, kinds)
  local columns, rows = { { key = "variant" } }, {} ---@type table[], table[]
  for n, kind in ipairs(kinds) do
    local found = consistencies(results, kind)
    columns[n + 1] = { key = tostring(kind), format = "%.1f" }
    for i, row in ipairs(results.rows) do
      rows[i] = rows[i] or { variant = row.title }
      rows[i][tostring(kind)] =
        seeds.cell(found[row.variant], found[results.rows[1].variant], study.seeds)
    end
  end
  local notes = seeds.notes(results)
  return jo.table { title = "Consistency", columns = columns, rows = rows, notes = notes }
end

local list = given.misspellings
  or folder(given.data or os.getenv("JOSTLE_DATA")):path("natural-noise/en.natural")
local kinds = {
  jo.noise.natural { list = list, name = "misspelt" },
  jo.noise.keyboard {},
  jo.noise.replace { rate = 0.16 },
  jo.attack.hotflip {},
}

study:save(validation_table(), "validation")
local results = study:run { noise = kinds }
local title = ("%s, %d test pairs"):format(task.title, task.test:size())
study:save(results:table { title = title, p_values = true, also = { "updates", "perturbed" } })
study:save(results:noise_table { kind = "all" }, "noise")
study:save(consistency_table(results, kinds), "consistency")
study:save(results:plot_training { values = { "valid_loss" } }, "training")
study:close()

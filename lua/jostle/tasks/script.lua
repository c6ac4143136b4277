--- What every script in scripts/tasks does: train at a preset, decode the test set, and score it.
local arguments = require("jostle.cli.arguments")
local files = require("jostle.files")
local jo = require("jostle")
local log = require("jostle.log")
local options = require("jostle.options")
local report = require("jostle.tasks.report")
local tasks = require("jostle.tasks")
local terminal = require("jostle.terminal")

local SHOWN_PAIRS, SHOWN_COLUMNS = 3, 160
local COUNT = options.integer(nil, 1)
local RECIPE = options.one_of("mle", { "mle", "bliss", "claps", "bliss+claps" })
local TRAINING = "epochs steps batch_tokens batch_sentences accumulate prefix max_source precision "
  .. "on_change"

local function arguments_of(name)
  local preset = options.one_of("small", tasks.presets(name))
  local list = {
    { "--preset NAME", preset.expects, preset },
    { "--data FOLDER", "the public data sets (default: JOSTLE_DATA)" },
    { "--train FILE...", "your own pairs: one table, or a file of sources and files of targets" },
    { "--valid FILE...", "the same; without it or --data, a twentieth of --train" },
    { "--test FILE...", "the same" },
    { "--source COLUMN", "the name or position of the sources in those tables" },
    { "--target COLUMN...", "the same for the targets; several are several references" },
    {
      "--header WHETHER",
      "yes or no, if a table leaves it unclear",
      options.one_of(nil, { "yes", "no" }),
    },
    {
      "--quotes WHETHER",
      "the same for a spreadsheet's quoting",
      options.one_of(nil, { "yes", "no" }),
    },
    { "--separator SIGN", "the same for what lies between cells" },
    { "--limit N", "validate and test on the first N pairs only", COUNT },
    { "--recipe NAME", RECIPE.expects, RECIPE },
    { "--model MODEL", "tune this model instead of the preset's" },
    { "--prefix TEXT", "put before each source, instead of the preset's" },
    { "--max-source N", "the most tokens of a source", COUNT },
    { "--epochs N", "passes over the data", COUNT },
    { "--steps N", "updates", COUNT },
    { "--batch-tokens N", "tokens a side in a batch", COUNT },
    { "--batch-sentences N", "pairs in a batch", COUNT },
    { "--accumulate N", "batches in an update", COUNT },
    { "--beam N", "of the search", COUNT },
    { "--seed N", "of every random choice", options.integer(1, 0) },
    {
      "--dir DIR",
      "for the model, the decodes and the table (default: runs/TASK-PRESET-RECIPE-SEED)",
    },
    {
      "--on-change WHAT",
      "continue or restart, if DIR holds a run with other settings",
      options.one_of(nil, { "continue", "restart" }),
    },
    arguments.DEVICE,
    arguments.PRECISION,
  }
  if name == "question_generation" then
    list[#list + 1] = { "--reader MODEL", "the T5 of the QA score (default: t5-small)" }
  end
  return list
end

local function columns_of(given)
  local targets = {}
  for i, column in ipairs(given.target or {}) do
    targets[i] = tonumber(column) or column
  end
  return {
    source = tonumber(given.source) or given.source,
    target = targets[2] and targets or targets[1],
    header = given.header and given.header == "yes",
    quotes = given.quotes and given.quotes == "yes",
    separator = given.separator,
  }
end

local function train(task, given, dir)
  local recipe = { jo.loss.nll(task.nll) }
  for method in given.recipe:gmatch("%a+") do
    recipe[#recipe + 1] = method ~= "mle" and jo[method](task[method]) or nil
  end
  local model = task.model()
  jo.train(options.merge(task.training, { model = model, recipe = recipe, dir = dir }))
  return model
end

local function show_decodes(test, outputs)
  for i = 1, math.min(SHOWN_PAIRS, test:size()) do
    local pair = test:get(i)
    for _, line in ipairs {
      "source     " .. pair.source,
      "reference  " .. pair.target,
      "output     " .. outputs[i],
    } do
      print(terminal.truncate(terminal.clean((line:gsub("\n", " "))), SHOWN_COLUMNS))
    end
    print()
  end
end

---@param name string one of `tasks.NAMES`
---@param description string
---@param words string[] the command line
return function(name, description, words)
  local given = arguments.read(words[0], description, arguments_of(name), words)
  jo.seed(given.seed)
  local wanted = arguments.pick(given, "preset data train valid test limit model reader device")
  wanted.columns, wanted.training = columns_of(given), arguments.pick(given, TRAINING)
  local task = tasks.load(name, wanted)
  local message = "%d pairs to train on, %d to validate and %d to test"
  log.info(message, task.train:size(), task.valid:size(), task.test:size())

  local dir = given.dir or ("runs/%s-%s-%s-%d"):format(name, task.preset, given.recipe, given.seed)
  local decode = options.merge(task.decode, { beam = given.beam })
  local outputs = train(task, given, dir):generate(task.test, decode)
  files.write_lines(dir .. "/sources.txt", task.test:sources())
  files.write_lines(dir .. "/references.txt", task.test:targets())
  files.write_lines(dir .. "/outputs.txt", outputs)
  show_decodes(task.test, outputs)

  local scores = report(task, given.recipe, outputs)
  print(scores)
  for _, form in ipairs { "md", "csv", "tex" } do
    scores:save(dir .. "/scores." .. form)
  end
  log.info("the model, the decodes and the table are in %s", dir)
end

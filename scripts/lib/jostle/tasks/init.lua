--- The tasks of the two papers: data, a model and settings, at each paper's size or a laptop's.
local files = require("jostle.base.files")
local jo = require("jostle")
local options = require("jostle.base.options")
local parts = require("jostle.tasks.parts")
local tokenizers = require("jostle.text.tokenizer")
local train_settings = require("jostle.train.settings")

local tasks = {}

tasks.NAMES = { "translation", "correction", "summarization", "question_generation" }

---@class jo.Control
---@field name string
---@field outputs fun(test: jo.Corpus): string[] what needs no model, to compare one with

---@class jo.TaskDefinition
---@field title string
---@field paper string the preset that "paper" stands for
---@field presets table<string, jo.Preset>
---@field controls jo.Control[]
---@field read_text? fun(path: string): jo.Corpus for a single file that is no table
---@field finish? fun(task: jo.Task, preset: jo.Preset, settings: table)

---@class jo.Task
---@field name string
---@field title string
---@field preset string
---@field device? string
---@field train jo.Corpus
---@field valid jo.Corpus
---@field test jo.Corpus
---@field model fun(tokenizer?: jo.Tokenizer): jo.Model an untrained one at each call; a new one learns its tokenizer unless given one
---@field training table options of `jo.train`: all but `model`, `recipe` and `dir`
---@field decode table options of `model:generate`
---@field metrics any[] as `jo.experiment` takes them
---@field controls jo.Control[]
---@field qa? jo.QaScore for question generation
---@field nll table options of `jo.loss.nll`
---@field bliss table options of `jo.bliss`
---@field claps table options of `jo.claps`
---@field r_drop table options of `jo.r_drop`

---@class jo.TaskOptions
---@field preset? string "small" by default, "paper", or one of `tasks.presets(name)`
---@field data? string the folder of public data sets; JOSTLE_DATA by default, and without either they are downloaded
---@field train? jo.Corpus|string|string[] in place of the folder's: a corpus, a file, or sources and references
---@field valid? jo.Corpus|string|string[]
---@field test? jo.Corpus|string|string[]
---@field columns? table options of the reader of those files, such as `source` and `target`
---@field limit? integer the most pairs of `valid` and of `test`
---@field model? string|table a model to tune, or options of `jo.models.transformer` over the preset's
---@field training? table options of `jo.train` over the preset's
---@field device? string where the models go
---@field reader? string the encoder of the QA score, in place of the preset's

local function definition_of(where, name)
  options.argument(where, "the task", name, options.one_of(nil, tasks.NAMES))
  return require("jostle.tasks." .. name) --[[@as jo.TaskDefinition]]
end

--- The names of a task's presets.
---
---     print(table.concat(tasks.presets("translation"), ", "))
---@param name string
---@return string[]
function tasks.presets(name)
  local named = options.merge(definition_of("tasks.presets", name).presets)
  named.small = nil
  return { "small", "paper", unpack(options.sorted_keys(named)) }
end

local function model_maker(usual, given, task)
  local source = given or usual
  if type(source) == "string" then
    return function()
      return jo.load(source, { device = task.device })
    end
  end
  local shape =
    options.merge(type(usual) == "table" and usual or nil, { device = task.device }, source)
  local vocabulary = { vocab_size = shape.vocab_size }
  shape.vocab_size = nil
  return function(tokenizer)
    -- An experiment passes its seed.
    shape.tokenizer = shape.tokenizer
      or tokenizers.is(tokenizer) and tokenizer
      or jo.tokenizer.train(task.train, vocabulary)
    return jo.models.transformer(shape)
  end
end

local LOAD = options.merge(parts.RULES, {
  model = options.either(files.PATH, options.table()),
  training = options.table {},
  reader = files.PATH,
  device = options.string(),
})

--- A task's data and settings. The result is a plain table, to change before use.
---
---     local task = tasks.load("translation", { preset = "small" })
---     local recipe = { jo.loss.nll(task.nll), jo.bliss(task.bliss) }
---     jo.train(jo.options.merge(task.training, { model = task.model(), recipe = recipe }))
---@param name "translation"|"correction"|"summarization"|"question_generation"
---@param given? jo.TaskOptions
---@return jo.Task
function tasks.load(name, given)
  local definition = definition_of("tasks.load", name)
  local rules = options.merge(LOAD, { preset = options.one_of("small", tasks.presets(name)) })
  local settings = options.read("tasks.load", given, rules)
  local chosen = settings.preset == "paper" and definition.paper or settings.preset
  local preset = definition.presets[chosen]
  local task =
    { name = name, title = definition.title, preset = chosen, controls = definition.controls }
  task.device = settings.device
  for key in ("decode metrics nll bliss claps r_drop"):gmatch("%S+") do
    task[key] = options.merge(preset[key])
  end
  task.train, task.valid, task.test = parts.read(definition, preset, settings)
  task.model = model_maker(preset.model, settings.model, task)
  local tuned = { optimizer = not settings.model and preset.optimizer or nil }
  task.training = train_settings.override(options.merge(preset.training, tuned), settings.training)
  if definition.finish then definition.finish(task, preset, settings) end
  task.training.data, task.training.valid = task.train, task.valid
  return task
end

return tasks

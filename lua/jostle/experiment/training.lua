--- Gives one run of an experiment its model: trained now, trained earlier, or another variant's.
local checkpoint = require("jostle.train.checkpoint")
local errors = require("jostle.errors")
local folder = require("jostle.model.folder")
local jo = require("jostle")
local log = require("jostle.log")
local models = require("jostle.model.model")
local options = require("jostle.options")
local settings = require("jostle.train.settings")
local shelf = require("jostle.train.shelf")
local store = require("jostle.experiment.store")

-- Another processor may draw a new model's weights with other rounding.
local SAME_WEIGHT = 1e-5

--- A model that is ready to be evaluated, and is loaded only if that is still to do.
---@class jo.Trained
---@field identity string changes with its weights
---@field load fun(): jo.Model a new copy
---@field tokenizer jo.Tokenizer
---@field decoding table the model's own defaults
---@field summary { updates?: integer, perturbed?: number, tokens_per_second?: number }
---@field dir? string of the training run
---@field edited? boolean some of that run was made before one of its functions was edited

local trained_in_place = setmetatable({}, { __mode = "k" })

local function new_model(variant, seed)
  jo.seed(seed)
  local model = options.argument("model", "its result", variant.model(seed), models.rule)
  local message = "model must make a new model at each call, and gave one that another run has had"
  errors.check(not trained_in_place[model], message)
  return model
end

--- The first value of each parameter: enough to tell one starting point from another.
local function sample_weights(model)
  local firsts = {}
  for i, parameter in ipairs(model.own) do
    firsts[i] = parameter.tensor:detach():reshape(-1):slice(1, 1, 1)
  end
  return jo.concat(firsts):totable()
end

local function same_weights(first, second)
  for i = 1, math.max(#first, #second) do
    if math.abs((first[i] or 0) - (second[i] or 0)) > SAME_WEIGHT then return false end
  end
  return true
end

local function ends_with_the_run(described)
  for key, value in pairs(described) do
    local stem = (value == "linear" or value == "cosine" or value == "fitted")
      and key:match("^(.*%.)schedule$")
    if stem and not described[stem .. "steps"] then return true end
  end
  return false
end

local function same_length(earlier, asked)
  return earlier.steps == asked.steps and earlier.epochs == asked.epochs
end

--- Why the stored run cannot become the one asked for. `jo.train` alone would let a longer run,
--- other starting weights and a stretched schedule pass, and the comparison would be unfair.
local function obstacle(state, earlier, asked)
  local epochs_begun = state.position.epoch - (state.position.batches == 0 and 1 or 0)
  if state.step > (asked.steps or math.huge) or epochs_begun > (asked.epochs or math.huge) then
    return ("it has had %d updates, more than this call asks"):format(state.step)
  end
  if not earlier.settings then return nil end
  local phrases = settings.differences(earlier.settings, asked.settings)
  if phrases[1] then return settings.summarise(phrases) end
  if not same_weights(earlier.start, asked.start) then return "it started from other weights" end
  if not same_length(earlier, asked) and ends_with_the_run(asked.settings) then
    return "its schedule was planned for another length"
  end
end

--- Removes a stored run that cannot be resumed, or refuses to, as `on_change` says.
local function make_way(dir, earlier, asked, on_change)
  local state = checkpoint.state(dir)
  if not state then return end
  local parent_changed = earlier.parent and asked.parent and earlier.parent ~= asked.parent
  local reason = parent_changed and "the model that it starts from has changed"
    or on_change ~= "continue" and obstacle(state, earlier, asked)
  if not reason then return end
  local message = '%s holds another run: %s. Choose another dir, or set on_change = "restart"'
  errors.check(parent_changed or on_change == "restart", message, dir, reason)
  log.warn("starting %s again, because %s", dir, reason)
  shelf.clear(dir)
end

local function summarise(run)
  local perturbed, learnt = 0, false
  for _, row in ipairs(run.history) do
    perturbed, learnt = perturbed + (row.perturbed or 0) / run.step, learnt or not row.skipped
  end
  errors.check(learnt, "every update was skipped, since its gradient was not finite")
  return { updates = run.step, perturbed = perturbed, tokens_per_second = run.tokens_per_second }
end

local function identify(dir)
  return store.hash(shelf.identity(dir) or "")
end

local function is_finished(dir, earlier, asked)
  return earlier.checkpoint == identify(dir)
    and earlier.parent == asked.parent
    and same_length(earlier, asked)
    and same_weights(earlier.start, asked.start)
    and #settings.differences(earlier.settings, asked.settings) == 0
    and shelf.find(dir, folder.FILES) == dir .. shelf.LATEST
end

local RECORD = {
  settings = options.table(),
  start = options.list(options.number()),
  summary = options.by_name("a table of numbers by name", options.number()),
}

local function read_record(path)
  local record = store.read(path)
  for key, rule in pairs(next(record) and RECORD or {}) do
    -- A run has its summary once it has finished.
    local check = (key ~= "summary" or record.checkpoint) and options.argument or options.value
    check(path, key, record[key], rule)
  end
  if record.summary then
    options.argument(path, "updates", record.summary.updates, options.integer(nil, 0))
  end
  return record
end

local function train(run, variant, model, parent)
  local given = options.merge(variant.train, { model = model, dir = run.dir, seed = run.seed })
  local s, path = settings.read(given), run.dir .. "/run.json"
  local earlier = read_record(path)
  local augmented = { augment = variant.augment and "a function" }
  local afresh = options.merge(settings.describe(s), augmented)
  local asked = {
    settings = earlier.settings
        and options.merge(settings.as_resumed(s, earlier.settings), augmented)
      or afresh,
    steps = s.steps,
    epochs = s.epochs,
    start = sample_weights(model),
    parent = parent and parent.identity,
    code = variant.code.training,
  }
  if is_finished(run.dir, earlier, asked) then return earlier end

  make_way(run.dir, earlier, asked, s.on_change)
  local state = earlier.settings and checkpoint.state(run.dir)
  if state and state.step > 0 then
    asked.code = earlier.code
  else
    asked.settings = afresh
    store.write(path, asked)
  end
  log.info("training %s, seed %d", variant.title, run.seed)
  if variant.augment then given.data = variant.augment(s.data, run.seed) end
  asked.summary = summarise(jo.train(given))
  asked.checkpoint = identify(run.dir)
  store.write(path, asked)
  return asked
end

local function as_it_is(variant, seed, reading)
  local function load()
    local model = new_model(variant, seed)
    model.prefix = reading.prefix or model.prefix
    model.max_source = reading.max_source or model.max_source
    return model
  end
  local model = load()
  return {
    identity = store.hash {
      architecture = model.config,
      tokenizer = model.tokenizer:fingerprint(),
      weights = sample_weights(model),
      prefix = model.prefix,
      max_source = model.max_source,
      precision = model.precision,
    },
    load = load,
    tokenizer = model.tokenizer,
    decoding = model.decoding,
    summary = {},
  }
end

---@param run jo.ExperimentRun
---@param variant jo.CheckedVariant
---@param parent? jo.Trained that of `variant.from`
---@param usual table the experiment's options of `jo.train`
---@return jo.Trained
return function(run, variant, parent, usual)
  if not variant.train then return parent or as_it_is(variant, run.seed, usual) end
  local model = parent and parent.load() or new_model(variant, run.seed)
  local placement, decoding = { device = model.device, precision = model.precision }, model.decoding
  trained_in_place[model] = true
  local record = train(run, variant, model, parent)
  local inherited = parent and parent.summary.updates or 0
  return {
    identity = ("%s in %s"):format(record.checkpoint, placement.precision),
    load = function()
      -- Never the checkpoint before it, whose scores would pass for the finished run's.
      local unchanged = identify(run.dir) == record.checkpoint
      errors.check(unchanged, "%s has changed since this experiment", run.dir)
      local loaded = jo.load(run.dir .. shelf.LATEST, placement)
      loaded.decoding = options.merge(decoding)
      return loaded
    end,
    tokenizer = model.tokenizer,
    decoding = decoding,
    summary = options.merge(record.summary, { updates = inherited + record.summary.updates }),
    dir = run.dir,
    edited = record.code and record.code ~= variant.code.training,
  }
end

--- What the presets of several tasks share: each paper's recipe, and runs for a laptop.
local jo = require("jostle")

local merge = jo.options.merge
local presets = {}

---@class jo.Preset
---@field read fun(folder: jo.DataFolder): jo.Corpus, jo.Corpus, jo.Corpus train, valid and test
---@field download? fun(): jo.Corpus, jo.Corpus, jo.Corpus the same without a folder, where that has only stand-ins
---@field paper_pairs? integer how many pairs the paper trained on
---@field model string|table a pretrained model, or the options of `jo.models.transformer`
---@field optimizer? jo.Optimizer tuned for that model, and not used for another
---@field training table
---@field decode table
---@field metrics any[]
---@field nll table
---@field bliss table
---@field claps table
---@field r_drop? table
---@field reader? table the `model` of the QA score, and how it is trained

presets.T5 = "google-t5/t5-small"
presets.READER = "distilbert/distilbert-base-cased-distilled-squad"

---@type jo.Control[]
presets.COPY = {
  {
    name = "source, copied",
    outputs = function(test)
      return test:sources()
    end,
  },
}

--- `count` pairs drawn at random, always the same.
---@param corpus jo.Corpus
---@param count integer
---@return jo.Corpus
function presets.sample(corpus, count)
  return corpus:shuffle():take(count)
end

--- The `download` of a preset that takes a whole set as it is published.
---@param name string
---@param given? jo.DataSetOptions
---@return fun(): jo.Corpus, jo.Corpus, jo.Corpus
function presets.published(name, given)
  return function()
    local set = jo.data.get(name, given)
    return set.train, set.valid, set.test
  end
end

local MICRO_BATCH_TOKENS, TINY_WIDTH = 4096, 256

--- Transformer-base with the original recipe, under a row of the BLISS paper's table of settings.
---@param row table
---@return jo.Preset
function presets.bliss(row)
  local rate = jo.schedule.inverse_sqrt { peak = (512 * 4000) ^ -0.5, warmup = 4000 }
  return {
    read = row.read,
    download = row.download,
    paper_pairs = row.paper_pairs,
    model = { preset = "base", vocab_size = row.vocab_size, dropout = row.dropout },
    training = merge({
      optimizer = jo.optim.adam { lr = rate, beta1 = 0.9, beta2 = 0.98, epsilon = 1e-9 },
      batch_tokens = MICRO_BATCH_TOKENS,
      accumulate = row.batch_tokens / MICRO_BATCH_TOKENS,
      steps = row.steps,
      keep = "best",
    }, row.training),
    decode = row.decode,
    metrics = row.metrics,
    nll = { smoothing = 0.1 },
    bliss = merge({ preset = "published" }, row.bliss),
    claps = {},
  }
end

--- t5-small as the CLAPS authors' code tunes it, under a row of that paper's settings.
---@param row table
---@return jo.Preset
function presets.claps(row)
  return merge(row, {
    model = presets.T5,
    training = merge({
      optimizer = jo.optim.adafactor {},
      batch_sentences = 128,
      epochs = 20,
      max_target = 128,
      keep = "best",
    }, row.training),
    decode = merge({ beam = 4, stopping = "best" }, row.decode),
    nll = {},
    bliss = {},
    claps = { preset = "released", task = row.task },
  })
end

--- A run of some minutes, with Jostle's defaults for both methods. A new model takes Adam, as in the
--- papers that these runs compare.
---@param row table
---@return jo.Preset
function presets.laptop(row)
  local width = type(row.model) == "table" and (row.model.width or TINY_WIDTH)
  return merge(row, {
    optimizer = width and jo.optim.adam { lr = jo.schedule.fitted { peak = 0.5 / width } }
      or row.optimizer,
    training = merge(
      { valid_every = row.training.steps, keep = "last", clip = width and 1 or nil },
      row.training
    ),
    nll = { smoothing = type(row.model) == "table" and 0.1 or nil },
    bliss = {},
    claps = {},
  })
end

--- A few updates of t5-small.
---@param row table
---@return jo.Preset
function presets.small_t5(row)
  local training = merge({ batch_sentences = 8 }, row.training)
  return presets.laptop(merge(row, { model = presets.T5, training = training }))
end

return presets

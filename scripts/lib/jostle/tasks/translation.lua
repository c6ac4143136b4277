--- Translation: the three language pairs of BLISS, the one of CLAPS, and Multi30k's captions.
local jo = require("jostle")
local presets = require("jostle.tasks.presets")

local SHORT_BYTES = 56
local FROM_ROMANIAN = "translate Romanian to English: "
local AVERAGED = { keep = { average = 5 } }
local TOKENISED_FIRST = { "bleu4", "bleu", "chrf" }

local function short_captions(folder)
  local function read(part)
    return folder:parallel("multi30k/" .. part, "de", "en"):filter(function(pair)
      return #pair.source <= SHORT_BYTES and #pair.target <= SHORT_BYTES
    end)
  end
  return read("train"), read("val"), read("test_2016_flickr")
end

-- English sources, because the probing tasks are English.
local function captions(folder)
  local function read(part)
    return folder:parallel("multi30k/" .. part, "en", "de")
  end
  return read("train"), read("val"), read("test_2016_flickr")
end

-- Few enough training pairs that a model overfits them in minutes.
local function only_first(count, read)
  return function(folder)
    local train, valid, test = read(folder)
    return train:take(count), valid, test
  end
end

-- Lower-cased, tokenised and cut into subwords.
local function cut_captions(folder)
  local function read(part)
    return folder:parallel("multi30k-bpe-en-de/" .. part, "en", "de")
  end
  return read("train"), read("valid"), read("test.2016")
end

-- Decay and a steady rate bring a run to a plateau, and the mean of some points on it is the model.
---@type jo.Preset
local TO_CONVERGENCE = {
  read = only_first(3000, captions),
  model = { width = 128, feed_forward = 256, layers = 2, dropout = 0.2, vocab_size = 1500 },
  optimizer = jo.optim.muon {
    lr = jo.schedule.constant { peak = 6e-3, warmup = 100 },
    momentum = 0.85,
    weight_decay = 0.5,
  },
  training = {
    batch_tokens = 2048,
    clip = 1,
    steps = 2400, -- On the plateau, `patience` would end each run by chance, and scores with it.
    valid_every = 60,
    keep = { average = 5 },
  },
  decode = { beam = 1 },
  metrics = { "bleu", "chrf" },
  nll = { smoothing = 0.1 },
  bliss = {},
  claps = {},
}

-- Transformer-Tiny, as Wu et al. (2021) train it.
---@type jo.Preset
local WU = {
  read = cut_captions,
  model = { width = 128, heads = 4, feed_forward = 256, layers = 4, norm = "post", dropout = 0.3 },
  optimizer = jo.optim.adam {
    lr = jo.schedule.inverse_sqrt { peak = 5e-3, warmup = 2000 },
    epsilon = 1e-8,
  },
  training = {
    batch_tokens = 3480, -- What fairseq's 4,096 hold of this text, without their padding.
    accumulate = 2,
    clip = 25,
    steps = 8000,
    patience = 10,
    keep = { average = 10 },
  },
  decode = { beam = 5, length_penalty = 1 },
  metrics = { "bleu4", "chrf" },
  nll = { smoothing = 0.1 },
  bliss = {},
  claps = {},
}

-- The same model and data, on a schedule that ends with the run.
local WU_WITH_MUON = jo.options.merge(WU, {
  model = jo.options.merge(WU.model --[[@as table]], { dropout = 0.2 }),
  optimizer = jo.optim.muon {
    lr = jo.schedule.fitted { peak = 5e-3 },
    momentum = 0.9,
    weight_decay = 0.2,
  },
  training = { batch_tokens = 4096, clip = 1, epochs = 20, keep = "last" },
  r_drop = { alpha = 5 },
})

-- The published development pairs are the test set.
local function post_edited(folder)
  local train, valid = folder:parallel("mlqe-pe-ro-en/train", "src", "pe"):split(0.04)
  return train, valid, folder:parallel("mlqe-pe-ro-en/dev", "src", "pe")
end

local function wmt14(folder)
  local function read(part)
    return folder:parallel("wmt14-en-de/" .. part, "en", "de")
  end
  return read("train-sample.tok"), read("newstest2013"), read("newstest2014")
end

local function wmt16(source, target)
  local post_edits = { ro = "src", en = "pe" }
  return function(folder)
    return folder:parallel("mlqe-pe-ro-en/train", post_edits[source], post_edits[target]),
      folder:parallel("wmt16-ro-en/newsdev2016", source, target),
      folder:parallel("wmt16-ro-en/newstest2016", source, target)
  end
end

local function iwslt14(folder)
  local train, valid = folder:parallel("iwslt14-de-en/valid.de-en", "de", "en"):split(0.05)
  return train, valid, folder:parallel("iwslt14-de-en/test.de-en", "de", "en")
end

---@type jo.TaskDefinition
return {
  title = "Translation",
  paper = "wmt14-en-de",
  controls = presets.COPY,
  presets = {
    small = presets.laptop {
      read = short_captions,
      model = { width = 64, heads = 4, feed_forward = 128, layers = 2, vocab_size = 1000 },
      training = { batch_tokens = 512, steps = 800, valid_every = 200 },
      decode = { beam = 1 },
      metrics = { "bleu", "chrf" },
    },
    ["multi30k-3000"] = TO_CONVERGENCE,
    ["multi30k-en-de"] = presets.laptop {
      read = captions,
      model = { preset = "tiny", vocab_size = 8000 },
      training = { batch_tokens = 1024, epochs = 3 },
      decode = { beam = 1 },
      metrics = { "bleu", "chrf" },
    },
    ["multi30k-wu"] = WU,
    ["multi30k-wu-muon"] = WU_WITH_MUON,
    ["mlqe-pe-ro-en"] = presets.laptop {
      read = post_edited,
      model = presets.T5,
      -- t5-small has never translated this way, and the default rate would be a weak baseline.
      optimizer = jo.optim.adafactor { lr = jo.schedule.linear { peak = 2e-3, warmup = 20 } },
      training = { prefix = FROM_ROMANIAN, batch_sentences = 16, steps = 200 },
      decode = { beam = 1, max_length = 80 },
      metrics = { "bleu", "chrf" },
    },
    ["mlqe-pe-1000"] = presets.laptop {
      read = only_first(1000, post_edited),
      model = presets.T5,
      -- At twice this rate, plain training overfits after three epochs, from a higher loss.
      optimizer = jo.optim.adafactor { lr = jo.schedule.constant { peak = 1e-3, warmup = 20 } },
      training = {
        prefix = FROM_ROMANIAN,
        batch_sentences = 16,
        epochs = 14, -- BLEU rises for long after the validation loss has turned.
        keep = { average = 3 },
      },
      decode = { beam = 1, max_length = 80 },
      metrics = { "bleu", "chrf" },
    },
    ["wmt14-en-de"] = presets.bliss {
      read = wmt14,
      download = presets.published("wmt14-en-de"),
      paper_pairs = 4500000,
      bliss = { gamma = 0.3, alpha_shuffle = 0.1, alpha_replace = 0.1 },
      vocab_size = 32768,
      batch_tokens = 64 * 1024,
      steps = 300000,
      dropout = 0.2,
      training = AVERAGED,
      decode = { beam = 5, length_penalty = 0.6 },
      metrics = TOKENISED_FIRST,
    },
    ["wmt16-en-ro"] = presets.bliss {
      read = wmt16("en", "ro"),
      download = presets.published("wmt16-ro-en", { source = "en", target = "ro" }),
      paper_pairs = 610320,
      bliss = { gamma = 0.4, alpha_shuffle = 0.1, alpha_replace = 0.1 },
      vocab_size = 34976,
      batch_tokens = 160 * 1024,
      steps = 15000,
      dropout = 0.3,
      training = AVERAGED,
      decode = { beam = 5, length_penalty = 1 },
      metrics = TOKENISED_FIRST,
    },
    ["iwslt14-de-en"] = presets.bliss {
      read = iwslt14,
      paper_pairs = 160215,
      bliss = { gamma = 0.3, alpha_shuffle = 0.12, alpha_replace = 0.15 },
      vocab_size = 10148,
      batch_tokens = 32 * 1024,
      steps = 20000,
      dropout = 0.3,
      training = AVERAGED,
      decode = { beam = 5, length_penalty = 1 },
      metrics = TOKENISED_FIRST,
    },
    ["wmt16-ro-en"] = presets.claps {
      read = wmt16("ro", "en"),
      download = presets.published("wmt16-ro-en"),
      paper_pairs = 610320,
      task = "translation",
      training = { prefix = FROM_ROMANIAN, max_source = 128 },
      decode = { max_length = 128, length_penalty = 1 },
      metrics = { "bleu", "bleu1", "bleu2", "bleu3", "bleu4" },
    },
  },
}

--- The main job: trains with BLISS and CLAPS on the Ding dictionary's sentences, prints BLEU before
--- and after and what the imposters and distant targets decode to, and draws the sentence vectors.
local jo = require("jostle")
local arguments = require("jostle.cli.arguments")
local errors = require("jostle.errors")
local files = require("jostle.files")
local installation = require("jostle.installation")
local log = require("jostle.log")

local read_dictionary = dofile(installation.script("ding.lua"))

local MODEL = "google-t5/t5-small"
local HELD_OUT, PLOTTED_PAIRS, TIMED_UPDATES, SHORT_BYTES = 700, 200, 5, 40

-- Literal translations: the dictionary's idioms would hide what a perturbation changes.
local SHOWN = jo.data.pairs {
  { "We missed the last train.", "Wir haben den letzten Zug verpasst." },
  { "The children are playing in the garden.", "Die Kinder spielen im Garten." },
  { "I do not understand this question.", "Ich verstehe diese Frage nicht." },
  { "She bought a new car yesterday.", "Sie hat gestern ein neues Auto gekauft." },
}

local given = arguments.read(arg[0], "Trains with BLISS and CLAPS, and shows what they do.", {
  { "--model MODEL", "a pretrained T5, or tiny to start from scratch", jo.options.string(MODEL) },
  { "--minutes X", "of training", jo.options.positive(5) },
  {
    "--steps N",
    "updates, instead of --minutes, for a run that repeats exactly",
    jo.options.integer(nil, 1),
  },
  { "--limit N", "the most pairs to test on", jo.options.integer(300, 10, HELD_OUT) },
  { "--dir DIR", "for the model and the plot", jo.options.string("runs/demo") },
}, arg)

local function from_scratch(train, test)
  -- Minutes are too few for the whole corpus, and enough to learn something of its short sentences.
  local function is_short(pair)
    return #pair.source <= SHORT_BYTES and #pair.target <= SHORT_BYTES
  end
  train = train:filter(is_short)
  local tokenizer = jo.tokenizer.train(train, { vocab_size = 2000 })
  return {
    name = "tiny",
    model = jo.models.transformer { preset = "tiny", tokenizer = tokenizer },
    train = train,
    test = test:filter(is_short):take(given.limit),
    batch_tokens = 512,
    peak = 1e-3,
    smoothing = 0.1,
    -- Lighter than published, so that the few updates go mostly to learning to translate.
    claps = { weight = 0.1 },
  }
end

local function pretrained(name, train, test)
  local loaded, model = pcall(jo.load, name)
  if not loaded then
    if errors.is_interrupt(model) or name ~= MODEL then error(model, 0) end
    log.warn("%s", tostring(model))
    log.warn("without %s, the demo trains the tiny preset from scratch instead", name)
    return nil
  end
  model.prefix = "translate English to German: "
  return {
    name = name,
    model = model,
    train = train,
    test = test:take(given.limit),
    batch_tokens = 384,
    peak = 7e-4,
    smoothing = 0,
    freeze = "embedding",
    -- T5's states are under 1 long. At the published radii of 3, both decode to noise.
    claps = { epsilon = 0.03, eta = 0.3, alpha = 0, beta = 0.5 },
  }
end

--- Trains for the updates asked for, or for as many as the first few show to fit the time.
local function train_on(setup)
  local planned = given.steps
  local function rate(update)
    local warmup = math.min(100, math.ceil((planned or 1000) / 10))
    return jo.schedule.linear { peak = setup.peak, warmup = warmup }(update, planned or 1000)
  end
  local run = jo.train {
    model = setup.model,
    data = setup.train,
    recipe = {
      jo.loss.nll { smoothing = setup.smoothing },
      -- Half of these sentences have ten tokens or fewer, too few for the published α to reorder.
      jo.bliss { alpha_shuffle = 0.25, min_one = true },
      jo.claps(setup.claps),
    },
    optimizer = jo.optim.adam { lr = rate },
    batch_tokens = setup.batch_tokens,
    freeze = setup.freeze,
    clip = 1,
    steps = planned or TIMED_UPDATES,
  }
  if planned then return run end
  -- The first updates also claim their memory, so the next few are the ones to time.
  local warming = run.seconds
  local each = (run:continue({ steps = TIMED_UPDATES }).seconds - warming) / TIMED_UPDATES
  planned = run.step + math.floor((given.minutes * 60 - run.seconds) / each)
  return planned > run.step and run:continue { steps = planned - run.step } or run
end

local function mean_of_last(history, name)
  local sum, count = 0, 0
  for step = math.max(1, #history - 19), #history do
    if history[step][name] then
      sum, count = sum + history[step][name], count + 1
    end
  end
  return sum / count
end

jo.seed(1)
local english_to_german = read_dictionary():map(function(pair)
  return pair.target, pair.source
end)
local rest, held_out = english_to_german:shuffle():split(HELD_OUT)
local setup = given.model ~= "tiny" and pretrained(given.model, rest, held_out)
  or from_scratch(rest, held_out)
local model, train, test = setup.model, setup.train, setup.test
print(("English to German: %d pairs to train on, %d to test on"):format(train:size(), test:size()))
print(("%s: %s"):format(setup.name, tostring(model)))

local function measure(title)
  local bleu = jo.metrics.bleu(model:generate(test, { beam = 4, max_length = 48 }), test:targets())
  local embedding = jo.embed(model, test:take(PLOTTED_PAIRS))
  return bleu.score,
    jo.plot.tsne(embedding, { title = ("%s: BLEU %.1f"):format(title, bleu.score) })
end

local bleu_before, plot_before = measure("Before")
local run = train_on(setup)
local bleu_after, plot_after = measure("After BLISS and CLAPS")

print()
print(jo.inspect(model, SHOWN, { negatives = test:take(64), beam = 4 }))
print()
print(("%d updates at %.0f tokens/s. Over the last 20:"):format(run.step, run.tokens_per_second))
for _, name in ipairs {
  "nll",
  "perturbed",
  "token.accuracy",
  "claps.accuracy",
  "claps.imposter_ratio",
} do
  print(("  %-22s%.3f"):format(name, mean_of_last(run.history, name)))
end
print(("BLEU %.1f before, %.1f after"):format(bleu_before, bleu_after))

files.make_folder(given.dir)
model:save(given.dir .. "/model")
jo.plot.panels({ plot_before, plot_after }):save(given.dir .. "/tsne.png")
print(("The t-SNE plot is %s/tsne.png, and the model is in %s/model"):format(given.dir, given.dir))

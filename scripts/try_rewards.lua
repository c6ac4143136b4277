--- Trains a very small model on Multi30k by likelihood, goes on from it with each sequence-level
--- method, and tabulates what each does to its own term, its reward and the validation BLEU.
---
---     jostle scripts/try_rewards.lua FOLDER_WITH_MULTI30K [--dir runs/rewards] [--steps 200]
local jo = require("jostle")

local parser = require("argparse")("try_rewards.lua", "Tries the sequence-level methods.")
parser:argument("folder", "holds train.*.gz and val.*.gz")
parser:option("--dir", "keeps the first model", "runs/rewards")
parser:option("--steps", "updates of each method", "200", tonumber)
local given = parser:parse()
if given.steps < 4 then parser:error("--steps must be at least 4") end

local nll, short = jo.loss.nll {}, { max_length = 60 }

-- A name, the recipe, and the column of the history that its term has.
local VARIANTS = {
  { "likelihood", { nll }, "nll" },
  { "scheduled_sampling", { nll, jo.scheduled_sampling {} }, "nll" },
  { "reinforce", { jo.reinforce(short) } },
  { "self_critical", { jo.self_critical(short) } },
  { "adversarial", { nll, jo.adversarial(short) }, "adversarial.discriminator" },
  { "minimum_risk", { jo.minimum_risk(short) } },
  { "brio", { nll, jo.brio(short) } },
  { "cont", { nll, jo.cont(short) } },
}

local function corpus(name)
  local stem = ("%s/%s."):format(given.folder, name)
  return jo.data.parallel(stem .. "de.gz", stem .. "en.gz")
end

local train, valid = corpus("train"), corpus("val")

jo.seed(1)
jo.train {
  model = jo.models.transformer {
    width = 64,
    heads = 2,
    feed_forward = 128,
    layers = 2,
    tokenizer = jo.tokenizer.train(train, { vocab_size = 1000 }),
  },
  data = train,
  dir = given.dir,
  optimizer = jo.optim.adam { lr = jo.schedule.linear { peak = 1e-2, warmup = 150 } },
  batch_tokens = 1024,
  epochs = 4,
  clip = 1,
  precision = "fp32",
}

--- A column's mean over the first quarter of a run, and over the last.
local function course(history, column)
  if not history[1][column] then return nil end
  local quarter, first, last = math.floor(#history / 4), 0, 0
  for i = 1, quarter do
    first, last = first + history[i][column], last + history[#history + 1 - i][column]
  end
  return ("%.3f → %.3f"):format(first / quarter, last / quarter)
end

local rows = {}

local function add_row(model, row, rerank)
  local function decode(decoding)
    return model:generate(valid, jo.options.merge(short, decoding))
  end
  local best = decode { beam = 8, rerank = rerank }
  row.beam, row.rouge = jo.metrics.bleu(best, valid).score, jo.metrics.rougeL(best, valid).score
  if not rerank then
    row.sampled = jo.metrics.bleu(decode { sample = true, seed = 1 }, valid).score
  end
  rows[#rows + 1] = row
end

add_row(jo.load(given.dir), { method = "the first model" })
for _, variant in ipairs(VARIANTS) do
  local name, recipe, term = unpack(variant)
  local run = jo.train {
    model = jo.load(given.dir),
    data = train,
    recipe = recipe,
    optimizer = jo.optim.adam { lr = 3e-4 },
    batch_sentences = 32,
    steps = given.steps,
    clip = 1,
    precision = "fp32",
    seed = 2,
  }
  local reward = course(run.history, name .. ".reward")
  add_row(run.model, { method = name, term = course(run.history, term or name), reward = reward })
  if name == "cont" then add_row(run.model, { method = "cont, reranked" }, "cont") end
end

print(jo.table {
  columns = {
    "method",
    "term",
    "reward",
    { key = "sampled", title = "BLEU, sampled", format = "%.1f" },
    { key = "beam", title = "BLEU, beam 8", format = "%.1f" },
    { key = "rouge", title = "ROUGE-L, beam 8", format = "%.1f" },
  },
  rows = rows,
})

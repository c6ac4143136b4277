--- Trains `tiny` on Multi30k, German to English, and prints greedy BLEU on test_2016_flickr after
--- each epoch. Running it again resumes.
---
---     jostle scripts/multi30k.lua FOLDER_WITH_MULTI30K [--epochs 6] [--recipe mle]
local jo = require("jostle")

local RECIPES = { mle = {}, bliss = { jo.bliss {} }, claps = { jo.claps {} } }

local parser =
  require("argparse")("multi30k.lua", "Trains tiny on Multi30k, and scores each epoch.")
parser:argument("folder", "holds train.de.gz, train.en.gz and test_2016_flickr.*.gz")
parser:option("--epochs", "passes over the data", "6", tonumber)
parser
  :option("--recipe", "what is added to the likelihood", "mle")
  :choices { "mle", "bliss", "claps" }
parser:option("--seed", "of every random choice", "1", tonumber)
parser:option("--dir", "for checkpoints (default: runs/multi30k-RECIPE-SEED)")
local given = parser:parse()

local function read(name)
  local stem = given.folder .. "/" .. name
  return jo.data.parallel(stem .. ".de.gz", stem .. ".en.gz")
end

jo.seed(given.seed)
local train, test = read("train"), read("test_2016_flickr")
local tokenizer = jo.tokenizer.train(train, { vocab_size = 8000 })

-- The test set is only reported on: the weights kept are the last.
local run = jo.train {
  model = jo.models.transformer { preset = "tiny", tokenizer = tokenizer },
  data = train,
  valid = test,
  valid_metric = "bleu",
  keep = "last",
  dir = given.dir or ("runs/multi30k-%s-%d"):format(given.recipe, given.seed),
  recipe = { jo.loss.nll { smoothing = 0.1 }, RECIPES[given.recipe] },
  optimizer = jo.optim.adam { lr = jo.schedule.inverse_sqrt { peak = 2e-3, warmup = 400 } },
  clip = 1,
  batch_tokens = 2048,
  epochs = given.epochs,
}

for _, row in ipairs(run.history) do
  if row.valid_bleu then print(("epoch %d: BLEU %.1f"):format(row.epoch, row.valid_bleu)) end
end

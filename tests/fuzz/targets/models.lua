-- The descriptions of a saved model, a transformers T5, a run that is resumed, and an experiment.
local checksums = require("jostle.train.checksums")
local experiment = require("tests.support.experiment")
local files = require("jostle.files")
local jo = require("jostle")
local subject = require("tests.fuzz.subject")
local tiny = require("tests.hub.tiny")
local toy = require("tests.support.toy")

local data = toy.corpus(4)

local function train(folder, steps)
  return toy.train {
    dir = folder,
    steps = steps,
    data = data,
    valid = data,
    valid_every = 1,
    batch_sentences = 2,
    keep = { average = 2 },
    recipe = { jo.loss.nll {}, jo.naive_contrastive {} },
  }
end

local saved = subject.files_of(function(folder)
  local model = toy.train({ steps = 1, recipe = { jo.loss.nll {}, jo.claps {} } }).model
  model.decoding = { beam = 2, length_penalty = 1 }
  model:save(folder)
end)
local exported = subject.files_of(function(folder)
  tiny.model({ layers = 1 }):export(folder)
  tiny.shard(folder, "a.safetensors", "b.safetensors")
  files.remove_tree(folder .. "/tokenizer.json")
end)
local checkpoint = subject.files_of(function(folder)
  train(folder, 2)
end)

local function load(_, folder)
  local model = jo.load(folder)
  tostring(model)
  model:generate("rot hund", { max_length = 3, min_length = 0 })
end

local function resume(_, folder)
  train(folder, 3)
end

-- With checksums that fit, or every change would be taken for damage and go unread.
local function resume_as_whole(_, folder)
  files.remove_tree(folder .. "/checkpoint/" .. checksums.FILE)
  checksums.write(folder .. "/checkpoint", {})
  train(folder, 3)
end

local function compare(folder)
  local results = jo.experiment(experiment.options(folder, { test = data }))
  for _, failure in ipairs(results.failures) do
    error(failure.message, 0)
  end
  results:table():render("txt")
end
local compared = subject.files_of(compare)

local function compare_again(_, folder)
  compare(folder)
end

return {
  subject.new("config", "config.json", saved, load),
  subject.new("weights", "model.safetensors", saved, load),
  subject.new("t5", "config.json", exported, load),
  subject.new("index", "model.safetensors.index.json", exported, load),
  subject.new("shard", "a.safetensors", exported, load),
  subject.new("state", "checkpoint/state.json", checkpoint, resume_as_whole),
  subject.new("history", "checkpoint/history.jsonl", checkpoint, resume_as_whole),
  subject.new("training", "checkpoint/training.safetensors", checkpoint, resume_as_whole),
  subject.new("checksums", "checkpoint/checksums.json", checkpoint, resume),
  subject.new("experiment", "mle/seed-1/run.json", compared, compare_again),
}

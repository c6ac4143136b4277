--- The variants of the two papers. Every study takes them from here, so a name means one run on disk.
local jo = require("jostle")
local ssmba = require("jostle.study.ssmba")

local merge = jo.options.merge

--- The task's architecture and tokenizer, without pretrained weights.
local function from_scratch(task)
  return function()
    local like = task.model()
    local own = { tokenizer = like.tokenizer, device = like.device }
    return jo.models.transformer(merge(like.config, own))
  end
end

local function both_ways(data)
  return jo.bidirectional(data)
end

---@param task jo.Task
---@param dir string the studies' folder
---@return table<string, jo.Variant>
return function(task, dir)
  local variants = {}
  local function add(name, title, method, more)
    local recipe = { jo.loss.nll(task.nll), method }
    variants[name] = merge({ name = name, title = title, recipe = recipe }, more)
  end
  local function bliss(given)
    return jo.bliss(merge(task.bliss, given))
  end
  local function claps(given)
    return jo.claps(merge(task.claps, given))
  end

  add("mle", "MLE")

  add("word-dropout", "Word dropout", jo.perturb.word_dropout {})
  add("blank", "Blank", jo.perturb.blank {})
  add("local-shuffle", "Local shuffle", jo.perturb.local_shuffle {})
  add("seqmix", "SeqMix", jo.seqmix {})
  add("switchout", "SwitchOut", jo.perturb.switchout {})
  add("bliss", "BLISS", bliss {})
  add("bliss-published", "BLISS, as published", jo.bliss { preset = "published" })
  add("bliss-switchout", "BLISS with SwitchOut", jo.bliss { switchout = true })
  add("bliss-no-augmentation", "BLISS − aug − smooth", bliss { without = "augmentation" })
  add("bliss-no-smooth", "BLISS − smooth", bliss { without = "smooth" })
  add("bliss-no-token", "BLISS − token", bliss { without = "token" })
  add("bliss-no-position", "BLISS − position", bliss { without = "position" })

  for _, alpha in ipairs { 0.7, 2 } do
    local name, title = "alpha-" .. alpha, ("α-MLE, α = %.1f"):format(alpha)
    variants[name] = { name = name, title = title, from = "mle", decode = { temperature = alpha } }
  end
  add("ssmba", "SSMBA", nil, { augment = ssmba(dir, task.device) })
  add("mle-continued", "MLE, continued", nil, { from = "mle" })
  local omissions = jo.word_dropout_contrastive {}
  add("word-dropout-contrastive", "Word-dropout contrastive", omissions, { from = "mle" })
  add("r3f", "R3F", jo.r3f {})
  add("r-drop", "R-Drop", jo.r_drop(task.r_drop))
  add("r-drop-published", "R-Drop, as published", jo.r_drop { alpha = 5 })
  add("simcut", "SimCut", jo.simcut {})
  add("simcut-published", "SimCut, as published", jo.simcut { weight = 3 })
  add("simcut-both-ways", "SimCut, both ways", jo.simcut {}, { augment = both_ways })
  add("bi-simcut", "Bi-SimCut", jo.simcut {}, { from = "simcut-both-ways" })
  add("both-ways", "Both ways", nil, { augment = both_ways })
  add("bi-r-drop", "Both ways, then R-Drop", jo.r_drop(task.r_drop), { from = "both-ways" })
  add("smart", "SMART", jo.smart {})
  add("freelb", "FreeLB", jo.freelb {})
  local like_claps = task.claps.preset and { weight = 1, start = 0 } or {}
  add("naive-contrastive", "Naive contrastive", jo.naive_contrastive(like_claps))
  add("claps-no-negative", "CLAPS − negative", claps { without = "negative" })
  add("claps-no-positive", "CLAPS − positive", claps { without = "positive" })
  add("claps", "CLAPS", claps {})
  add("claps-fluent", "CLAPS, fluent imposters", jo.claps { imposter = "fluent" })
  add("claps-published", "CLAPS, as published", jo.claps { preset = "published" })
  local script = task.name ~= "correction" and task.name or nil -- The authors have none for it.
  add("claps-released", "CLAPS, as released", jo.claps { preset = "released", task = script })
  add("scratch-mle", "MLE from scratch", nil, { model = from_scratch(task) })
  add("scratch-claps", "CLAPS from scratch", claps {}, { model = from_scratch(task) })
  return variants
end

--- What `jo.inspect` and `jo.embed` share: a model's states on some pairs, in its CLAPS space.
--- Nothing here draws a random number or touches a gradient.
local batch = require("jostle.data.batch")
local contrastive = require("jostle.methods.contrastive")
local data = require("jostle.data")
local errors = require("jostle.errors")
local models = require("jostle.model.model")
local options = require("jostle.options")
local progress = require("jostle.progress")

local probe = {}

local BATCH_PAIRS = 64

--- The settings and the head of the model's CLAPS, if it was trained with one.
---@param model jo.Model
---@return table settings
---@return table? head
function probe.claps_of(model)
  for _, part in ipairs(model.recipe) do
    if part.method == "claps" then return part.settings or {}, model.heads[part.name] end
  end
  return {}, model.heads.claps
end

--- The space of the model's CLAPS, under some changed settings.
---@param model jo.Model
---@param changes? table
---@return jo.Space
function probe.space(model, changes)
  local settings, head = probe.claps_of(model)
  local chosen = options.merge(settings, changes)
  -- Groups belong to training's batches, and a probe wants all the negatives it has.
  chosen.negative_group = nil
  return contrastive.space(model, head, chosen)
end

--- Iterates over batches of nearly equal size, so that no pair is left without negatives. Gives a
--- step without dropout, and the pairs that lead its batch; the rest of it are extra negatives.
---@param where string
---@param model jo.Model
---@param pairs jo.Corpus
---@param negatives? jo.Corpus
---@return fun(): jo.Step?, jo.Pair[]?
function probe.steps(where, model, pairs, negatives)
  options.argument(where, "the model", model, models.rule)
  local size = options.argument(where, "the data", pairs, batch.CORPUS):size()
  errors.check(size > 0, "%s: the data is empty", where)
  local batches, taken = math.ceil(size / BATCH_PAIRS), 0
  local bar = progress.new { label = where, total = size, unit = "pairs" }
  return function()
    bar:update(math.floor(taken * size / batches))
    taken = taken + 1
    if taken > batches then return bar:finish() end
    local own, items, targets = {}, {}, {}
    for row = math.floor((taken - 1) * size / batches) + 1, math.floor(taken * size / batches) do
      local pair = pairs:get(row)
      own[#own + 1], items[#own + 1], targets[pair.target] =
        pair, { pair.source, pair.target }, true
    end
    for row = 1, negatives and negatives:size() or 0 do
      local pair = negatives and negatives:get(row) or {}
      if not targets[pair.target] then items[#items + 1] = { pair.source, pair.target } end
    end
    return model:forward(model:batch(data.pairs(items)), { dropout = false }), own
  end
end

return probe

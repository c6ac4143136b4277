--- A model on plain text: generating and scoring.
local autograd = require("jostle.autograd")
local batch = require("jostle.data.batch")
local corpus = require("jostle.data.corpus")
local data = require("jostle.data")
local errors = require("jostle.errors")
local functions = require("jostle.functions")
local log = require("jostle.log")
local model = require("jostle.model.model")
local options = require("jostle.options")
local progress = require("jostle.progress")
local random = require("jostle.random")
local rerank = require("jostle.model.rerank")
local search = require("jostle.model.search")
local side = require("jostle.data.side")

---@class jo.Model
local Model = model.class

-- Enough rows for full-speed products, and few enough that the cache stays small.
local BATCH_ROWS, BATCH_TOKENS = 256, 4096

local TEXTS = options.list(options.string())
local IDS = options.rule("a list of ids", options.list(options.integer(nil, 0)).accepts)
local SOURCES = options.list(options.either(options.string(), IDS))
local READING =
  { prefix = options.string(), max_source = options.integer(nil, 2, batch.LONGEST_SENTENCE) }
local GENERATE = options.merge(search.OPTIONS, search.RERANKING, READING, {
  rerank = options.either(search.RERANKING.rerank, options.callback()),
  seed = random.SEED,
  batch_sentences = options.integer(nil, 1),
})

--- The ids of each text, cut to the room that the cap leaves.
local function encode_sources(self, texts, cap, prefix)
  local room, sentences, cut = cap - #prefix - 1, {}, 0
  errors.check(room > 0, "max_source %d leaves no room beside a prefix of %d tokens", cap, #prefix)
  for i, text in ipairs(texts) do
    sentences[i] = type(text) == "string" and self.tokenizer:encode(text) or options.merge(text)
    if #sentences[i] > room then cut = cut + 1 end
    for slot = #sentences[i], room + 1, -1 do
      sentences[i][slot] = nil
    end
  end
  if cut > 0 then log.warn("cut %d of %d sources to %d tokens", cut, #texts, cap) end
  return sentences
end

--- Positions of the sentences that are not blank, in groups of like length, which end together.
local function group_by_length(sentences, most_sentences, extra_tokens)
  local order, groups, tokens = {}, {}, 0
  for i, ids in ipairs(sentences) do
    order[#order + 1] = #ids > 0 and i or nil
  end
  table.sort(order, function(a, b)
    return #sentences[a] > #sentences[b] or #sentences[a] == #sentences[b] and a < b
  end)
  for _, i in ipairs(order) do
    local length = #sentences[i] + extra_tokens
    if #groups == 0 or #groups[#groups] >= most_sentences or tokens + length > BATCH_TOKENS then
      groups[#groups + 1], tokens = {}, 0
    end
    table.insert(groups[#groups], i)
    tokens = tokens + length
  end
  return groups, #order
end

--- The search's hypotheses for some sources, reranked if the settings ask and there is a choice.
local function hypotheses_for(self, source, positions, settings, rng)
  local width = search.width("model:generate", settings)
  local reranker = width > 1 and rerank.find(settings.rerank)
  local whole = options.merge(settings, { n = reranker and width or nil })
  local lists = search.run(self, source, whole, function(n)
    return rng:fork("sample", positions[n])
  end)
  if not reranker then return lists end
  rerank.sort(self, { source = source, index = positions }, lists, reranker, settings.rerank_weight)
  for n, list in ipairs(lists) do
    lists[n] = table.move(list, 1, settings.n or 1, 1, {})
  end
  return lists
end

local function search_all(self, texts, settings)
  local width, prefix = search.width("model:generate", settings), self:prefix_ids(settings.prefix)
  local cap = settings.max_source or self.max_source or batch.LONGEST_SENTENCE
  local sentences = encode_sources(self, texts, cap, prefix)
  local most = settings.batch_sentences or math.max(1, math.floor(BATCH_ROWS / width))
  local groups, total = group_by_length(sentences, most, #prefix + 1)
  local rng = settings.seed and random.new(settings.seed)
    or settings.sample and random.ambient:split()
  local bar, found = progress.new { label = "decoding", total = total, unit = "sentences" }, {}
  for _, group in ipairs(groups) do
    local chosen = {}
    for n, i in ipairs(group) do
      chosen[n] = sentences[i]
    end
    local lists = hypotheses_for(self, batch.source(self, chosen, prefix), group, settings, rng)
    for n, i in ipairs(group) do
      found[i] = lists[n]
    end
    bar:update(bar.done + #group)
  end
  bar:finish()
  return found
end

--- One output for each source, in order; a blank source gives "". With `n`, each is a list of
--- hypotheses instead, best first. A single string gives a single result. A source in a list may
--- also be a list of token ids.
---
---     model:generate({ "Ein Hund rennt." }, { beam = 5 })  --> { "A dog runs." }
---     model:generate("Ein Hund rennt.", { beam = 5, n = 3 })[2].text
---@param sources (string|integer[])[]|string|jo.Corpus
---@param given? jo.SearchOptions|{ prefix?: string, max_source?: integer, seed?: integer, batch_sentences?: integer, rerank?: string|jo.Reranker|false, rerank_weight?: number }
---@return any
function Model:generate(sources, given)
  if type(sources) == "string" then return Model.generate(self, { sources }, given)[1] end
  local texts = corpus.is(sources) and sources:sources() or sources
  given = options.value("model:generate", "the options", given, options.table {})
  local defaults = search.defaults("model.decoding", model.check(self).decoding)
  if given.sample then defaults.beam = nil end
  local settings = options.read("model:generate", options.merge(defaults, given), GENERATE)
  options.argument("model:generate", "the sources", texts, SOURCES)
  local has_choice = search.width("model:generate", settings) > 1
  errors.check(has_choice or not given.rerank, "model:generate: rerank needs a beam, or n, above 1")
  local found, outputs = search_all(self, texts, settings), {}
  for i = 1, #texts do
    local list = found[i] and found[i][1] and found[i]
      or { { ids = {}, logp = 0, score = 0, cut = false } }
    for _, hypothesis in ipairs(list) do
      hypothesis.text = side.text(self.tokenizer, hypothesis.ids)
    end
    outputs[i] = settings.n and list or list[1].text
  end
  return outputs
end

local function pair_up(sources, targets)
  options.argument("model:score", "the sources", sources, TEXTS)
  options.argument("model:score", "the targets", targets, TEXTS)
  errors.check(#sources == #targets, "model:score: %d sources, but %d targets", #sources, #targets)
  local items = {}
  for i, source in ipairs(sources) do
    items[i] = { source, targets[i] }
  end
  return data.pairs(items)
end

--- The summed log-probability of each target given its source, end marker included.
---
---     model:score({ "Ein Hund rennt." }, { "A dog runs." })  --> { -2.31 }
---     model:score(valid)
---@param sources string[]|jo.Corpus
---@param targets? string[] left out after a corpus
---@param given? { prefix?: string, max_source?: integer }
---@return number[]
function Model:score(sources, targets, given)
  local pairs = corpus.is(sources) and sources or pair_up(sources, targets)
  if corpus.is(sources) then given = given or targets end
  local feed = batch.feed(model.check(self), pairs, options.read("model:score", given, READING))
  local bar, scores = progress.new { label = "scoring", total = pairs:size(), unit = "pairs" }, {}
  for group in feed:batches { batch_tokens = BATCH_TOKENS, shuffle = false } do
    local states = autograd.no_grad(self.forward, self, group, { dropout = false }).decoder_states
    local logps = autograd.no_grad(self.logp, self, states, group.target)
    for _, score in ipairs(functions.pool(logps, group.target, "sum"):totable()) do
      scores[#scores + 1] = score
    end
    bar:update(#scores)
  end
  bar:finish()
  return scores
end

return { GENERATE = GENERATE }

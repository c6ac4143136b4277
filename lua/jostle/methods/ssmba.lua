--- SSMBA (Ng et al., 2020): more training pairs, made by masking tokens and sampling them again.
--- The original samples from BERT. Here a T5 fills the masks, through its sentinels.
local jo = require("jostle")
local options = jo.options

---@class jo.SsmbaOptions
---@field data jo.Corpus the pairs to add to
---@field model jo.Model a pretrained T5 that knows the side's language
---@field rate? number the share of tokens selected, of which nine in ten are masked: 0.25
---@field side? "target"|"source" what is rewritten: "target"
---@field n? integer new pairs for each old one: 1
---@field temperature? number of the sampling: 1
---@field top_k? integer sample from this many likeliest tokens: all
---@field seed? integer of the masks and the samples: 1

local function has(method, expects)
  return options.required(options.rule(expects, function(value)
    return type(value) == "table" and type(value[method]) == "function"
  end))
end

local RULES = {
  data = has("targets", "a corpus"),
  model = has("generate", 'a T5, such as jo.load("google-t5/t5-small")'),
  rate = options.fraction(0.25),
  side = options.one_of("target", { "target", "source" }),
  n = options.integer(1, 1, 100),
  temperature = options.number(1, 1e-6),
  top_k = options.integer(nil, 1),
  seed = options.integer(1, 0),
}

local LABEL = "SSMBA (T5)"
local MASKED_SHARE = 0.9 -- The original masks 80% and randomises 10%, and resamples both.

local function sentinels_of(tokenizer)
  local ids = {}
  while true do
    local id, more = unpack(tokenizer:encode(("<extra_id_%d>"):format(#ids)))
    if more or not tokenizer:is_special(id) then break end
    ids[#ids + 1] = id
  end
  jo.check(#ids > 1, "jo.ssmba: the model must be a pretrained T5; it has no <extra_id_0> to fill")
  return ids
end

local function spell(tokenizer, id)
  return (tokenizer:piece(id):gsub("▁", " "))
end

--- A text's tokens, and those that may be masked. A word that T5 cannot spell stays as it is.
local function split(tokenizer, text)
  local tokens, open = {}, {}
  for word in text:gmatch("[^ \t\r\n]+") do
    local ids = tokenizer:encode(word)
    if tokenizer:decode(ids) ~= word then
      tokens[#tokens + 1], ids = { id = tokenizer.unk, text = " " .. word }, {}
    end
    for _, id in ipairs(ids) do
      tokens[#tokens + 1] = { id = id, text = spell(tokenizer, id) }
      open[#open + 1] = tokens[#tokens]
    end
  end
  return tokens, open
end

--- Adds to `asked` what T5 is to read: the tokens, with a sentinel for each run of masked ones, in
--- windows for which the sentinels suffice. Gives the text in parts: strings, and gaps to fill.
local function ask(tokens, sentinels, asked)
  local parts, window = {}, 2 * (#sentinels - 1)
  for first = 1, #tokens, window do
    local ids, gaps, gap = {}, 0, nil
    for at = first, math.min(first + window - 1, #tokens) do
      local token = tokens[at]
      if not token.masked then
        ids[#ids + 1], parts[#parts + 1], gap = token.id, token.text, nil
      elseif gap then
        gap.text = gap.text .. token.text
      else
        gaps = gaps + 1
        gap = { question = #asked + 1, sentinel = sentinels[gaps], text = token.text }
        ids[#ids + 1], parts[#parts + 1] = gap.sentinel, gap
      end
    end
    if gaps > 0 then asked[#asked + 1] = ids end
  end
  return parts
end

--- What an answer has between a sentinel and the next special token; nil if that is nothing.
local function filling(tokenizer, answer, sentinel)
  local text
  for _, id in ipairs(answer) do
    if text and (id >= tokenizer:size() or tokenizer:is_special(id)) then break end
    text = text and text .. spell(tokenizer, id) or id == sentinel and "" or nil
  end
  return text and text:find("[^ ]") and text
end

local function join(tokenizer, parts, answers, report)
  for n, part in ipairs(parts) do
    if type(part) == "table" then
      local text = filling(tokenizer, answers[part.question][1].ids, part.sentinel)
      parts[n] = text or part.text
      report.gaps, report.unfilled = report.gaps + 1, report.unfilled + (text and 0 or 1)
    end
  end
  return (table.concat(parts):gsub(" +", " "):gsub("^ ", ""):gsub(" $", ""))
end

--- Whatever the model was set to for a task of its own does not apply to filling gaps.
local function sample(s, asked)
  local model, decoding = s.model, s.model.decoding
  local plainly = { sample = true, n = 1, prefix = "", max_source = 512 }
  local chosen = { temperature = s.temperature, top_k = s.top_k, seed = s.seed }
  model.decoding = {}
  local ok, answers = pcall(model.generate, model, asked, options.merge(plainly, chosen))
  model.decoding = decoding
  return ok and answers or error(answers, 0)
end

local function rewrite(s, texts)
  local tokenizer, asked, rewritten = s.model.tokenizer, {}, {}
  local sentinels, report = sentinels_of(tokenizer), { label = LABEL, gaps = 0, unfilled = 0 }
  for n = 1, s.n * #texts do
    local rng = jo.rng(s.seed):fork("ssmba", n)
    local tokens, open = split(tokenizer, texts[(n - 1) % #texts + 1])
    for _, token in ipairs(rng:choose(open, math.floor(s.rate * #open + rng:uniform()))) do
      token.masked = rng:uniform() < MASKED_SHARE
    end
    rewritten[n] = ask(tokens, sentinels, asked)
  end
  local answers = sample(s, asked)
  for n, parts in ipairs(rewritten) do
    rewritten[n] = join(tokenizer, parts, answers, report)
  end
  return rewritten, report
end

--- The corpus, followed by `n` copies in which a T5 has sampled some tokens of one side anew. New
--- pairs have `fields.made_by`. Train on it with the likelihood, and name results by the `label`.
---
---     local more, report = jo.ssmba { data = train, model = jo.load("google-t5/t5-small") }
---     print(more:size(), report.label)  --> 58000   SSMBA (T5)
---@param given jo.SsmbaOptions
---@return jo.Corpus
---@return { label: string, gaps: integer, unfilled: integer } report an unfilled gap keeps its text
return function(given)
  local s = options.read("jo.ssmba", given, RULES)
  local size, items = s.data:size(), {}
  local texts, report = rewrite(s, s.side == "target" and s.data:targets() or s.data:sources())
  if report.unfilled > report.gaps / 2 then
    local message =
      "jo.ssmba: the model left %d of %d gaps unfilled; was it pretrained to fill them?"
    jo.warn(message, report.unfilled, report.gaps)
  end
  for n = 1, size + #texts do
    local pair = s.data:get((n - 1) % size + 1)
    if n > size then
      pair[s.side], pair.fields.made_by = texts[n - size], LABEL
    end
    items[n] = { pair.source, pair.target, fields = pair.fields }
  end
  return jo.data.pairs(items), report
end

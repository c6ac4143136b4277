local jo = require("jostle")
local mistake = require("tests.support.mistakes")
local numbers = require("tests.support.numbers")
local toy = require("tests.support.toy")

local SOURCES = { "rot hund", "", "katze mag baum", "blau" }
local BEAM = { beam = 4, min_length = 1, max_length = 5 }

local function generate(model, given, sources)
  return model:generate(sources or SOURCES, jo.options.merge(BEAM, given))
end

local function by_text(pass)
  local values = {}
  for n, text in ipairs(pass.batch.target:texts()) do
    values[n] = (text:byte(-1) or 0) / 100 + #text / 7 + pass.batch.index[n]
  end
  return values
end

describe("reranking", function()
  local function reward(text)
    return #text
  end
  local cont = jo.cont { name = "ranker", reward = reward, n = 2, max_length = 4, start = 0 }
  local model = toy.train({ recipe = { jo.loss.nll(), cont }, steps = 2 }).model

  it("mixes the reranker's values with the search's normalised scores, best first", function()
    local plain, moved = generate(model, { n = 4 }), 0
    local reranked = generate(model, { n = 4, rerank = by_text, rerank_weight = 0.3 })
    local texts = generate(model, { rerank = by_text, rerank_weight = 0.3, batch_sentences = 1 })
    for _, i in ipairs { 1, 3, 4 } do
      local total, want = 0, {}
      for _, found in ipairs(plain[i]) do
        total = total - found.score
      end
      for rank, found in ipairs(plain[i]) do
        local value = (found.text:byte(-1) or 0) / 100 + #found.text / 7 + i
        want[rank] = { text = found.text, score = 0.3 * value + 0.7 * found.score / total }
      end
      table.sort(want, function(a, b)
        return a.score > b.score
      end)
      for rank, wanted in ipairs(want) do
        assert.equal(wanted.text, reranked[i][rank].text)
        numbers.close(wanted.score, reranked[i][rank].score)
      end
      assert.equal(want[1].text, texts[i])
      moved = moved + (texts[i] ~= plain[i][1].text and 1 or 0)
    end
    assert.is_true(moved > 0)
    assert.equal("", texts[2])
  end)

  it("keeps the search's order at weight 0", function()
    assert.same(generate(model), generate(model, { rerank = by_text, rerank_weight = 0 }))
  end)

  it("finds CoNT's head in a saved model, whose defaults may name it", function()
    local want = generate(model, { n = 2, rerank = "cont", rerank_weight = 1 })
    assert.not_same(generate(model, { n = 2 }), want)
    toy.in_folder(function(path)
      model.decoding = { rerank = "cont", rerank_weight = 1 }
      model:save(path)
      model.decoding = {}
      local loaded = jo.load(path)
      assert.same(want, generate(loaded, { n = 2 }))
      assert.same(generate(model), generate(loaded, { rerank = false }))
      assert.same(generate(model, { beam = 1 }), generate(loaded, { beam = 1 }))
    end)
  end)

  it("names the cause of each mistake", function()
    local function giving(values)
      return {
        rerank = function()
          return values
        end,
      }
    end
    mistake("rerank needs a beam", generate, model, { beam = 1, rerank = "cont" })
    mistake('no reranker "count"; did you mean "cont"', generate, model, { rerank = "count" })
    mistake("trained with jo.cont", generate, toy.model(), { rerank = "cont" })
    mistake("it gave 1 values for 12 hypotheses", generate, model, giving { 1 })
    mistake("rerank: its result must be a list", generate, model, giving { 0 / 0 })
  end)
end)

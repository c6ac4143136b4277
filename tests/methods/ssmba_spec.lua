-- The T5 here is untrained, so most cases stand a scripted answer in for its decoder.
local distribution = require("tests.support.distribution")
local jo = require("jostle")
local mistake = require("tests.support.mistakes")
local toy = require("tests.support.toy")
local warnings = require("tests.support.warnings")

describe("SSMBA", function()
  local t5
  setup(function()
    t5 = toy.t5_with_sentinels()
  end)

  -- Answers each sentinel that it reads with that sentinel and then `text`.
  local function answering(text)
    local tokenizer = t5.tokenizer
    local function generate(_, sources)
      local answers = {}
      for i, ids in ipairs(sources) do
        local answer = {}
        for _, id in ipairs(ids) do
          local piece = tokenizer:piece(id)
          answer[#answer + 1] = piece:find("^<extra_id") and piece .. " " .. text or nil
        end
        answers[i] = { { ids = tokenizer:encode(table.concat(answer)) } }
      end
      return answers
    end
    return { tokenizer = tokenizer, generate = generate }
  end

  it("selects floor(rate L + u) tokens, masks nine in ten, and fills each run once", function()
    assert.equal(3, #t5.tokenizer:encode("red blue dog"))
    local data, counts = jo.data.pairs { { "rot", "red blue dog" } }, {}
    for seed = 1, 20 do
      local more =
        jo.ssmba { data = data, model = answering("cat"), rate = 0.5, n = 100, seed = seed }
      for _, text in ipairs { unpack(more:targets(), 2) } do
        counts[text] = (counts[text] or 0) + 1
      end
    end
    -- One token or two are selected, equally often.
    local none, one, two = (0.1 + 0.01) / 2, (0.9 + 0.18) / 6, 0.81 / 6
    distribution.matches({
      ["red blue dog"] = none,
      ["cat blue dog"] = one,
      ["red cat dog"] = one,
      ["red blue cat"] = one,
      ["cat dog"] = two,
      ["red cat"] = two,
      ["cat blue cat"] = two,
    }, counts)
  end)

  it("keeps the old pairs, the other side, fields, and words that T5 cannot spell", function()
    local text = "rot știe hund </s> <extra_id_0> baum"
    local data = jo.data.pairs { { text, "red", topic = 7 }, { "", "dog" } }
    local more, report =
      jo.ssmba { data = data, model = answering("katze"), rate = 1, side = "source" }
    assert.same({ data:get(1), data:get(2) }, { more:get(1), more:get(2) })
    assert.same({ "red", "dog", "red", "dog" }, more:targets())
    assert.matches("^%a+ știe %a+ </s> <extra_id_0> %a+$", more:get(3).source)
    assert.matches("katze", more:get(3).source)
    assert.same({ topic = 7, made_by = "SSMBA (T5)" }, more:get(3).fields)
    assert.same({ "", "SSMBA (T5)", 0 }, { more:get(4).source, report.label, report.unfilled })
  end)

  it("fills a text that has more gaps than T5 has sentinels", function()
    local data = jo.data.pairs { { "rot", ("red "):rep(1000) } }
    local more, report = jo.ssmba { data = data, model = answering("cat"), rate = 0.5 }
    assert.is_true(report.gaps > 200)
    assert.equal(report.gaps, select(2, more:get(2).target:gsub("cat", "")))
  end)

  it("keeps the text of gaps that are not filled, and warns", function()
    local data = toy.corpus(8)
    local lines, more = warnings(jo.ssmba, { data = data, model = answering(""), rate = 0.5 })
    assert.same(data:targets(), { unpack(more:targets(), 9) })
    assert.matches("left (%d+) of %1 gaps unfilled", lines[1])
  end)

  it("repeats by its seed on a real decoder, whatever that was set to", function()
    local generate, answers = t5.generate, nil
    function t5.generate(...)
      answers = generate(...)
      return answers
    end
    local function sampled(seed)
      jo.ssmba { data = toy.corpus(4), model = t5, rate = 1, seed = seed }
      return answers
    end
    local first = sampled(1)
    t5.prefix, t5.decoding = "haus ", { beam = 4, min_length = 50, max_length = 60, top_p = 0.1 }
    assert.same(first, sampled(1))
    assert.are_not.same(first, sampled(2))
    assert.equal(4, t5.decoding.beam)
  end)

  it("refuses a model without sentinels", function()
    mistake("must be a pretrained T5", jo.ssmba, { data = toy.corpus(2), model = toy.model() })
  end)
end)

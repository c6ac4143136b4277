local jo = require("jostle")
local toy = require("tests.support.toy")
local warnings = require("tests.support.warnings")

local function count(fragment, recipe, freeze)
  local lines, found = warnings(toy.train, { recipe = recipe, steps = 3, freeze = freeze }), 0
  for _, line in ipairs(lines) do
    found = found + (line:find(fragment, 1, true) and 1 or 0)
  end
  return found
end

local function own(loss)
  return { jo.loss.nll {}, jo.ingredient { name = "own", loss = loss } }
end

describe("a run's warnings", function()
  it("say once that BLISS and CLAPS lack the likelihood", function()
    assert.equal(1, count("add jo.loss.nll", { jo.bliss {}, jo.claps {} }))
    assert.equal(0, count("add jo.loss.nll", { jo.loss.nll {}, jo.bliss {} }))
  end)

  it("say that a run ends before the default optimiser has warmed up", function()
    local function said(given)
      local usual = { model = toy.model(), data = toy.corpus(1) }
      return table.concat((warnings(jo.train, jo.options.merge(usual, given))), "\n")
    end
    assert.matches(
      "rises for 400 updates and this run has 20, .* warmup = 2 ",
      said { epochs = 20 }
    )
    assert.not_matches("rises", said { steps = 400 })
    assert.not_matches("rises", said { steps = 2, optimizer = jo.optim.adam {} })
  end)

  it("say that BLISS's α cannot reach most sources, and what would", function()
    local items = {}
    for i = 1, 20 do
      items[i] = { i <= 12 and "rot rot rot rot rot" or ("rot "):rep(30) .. "rot", "red" }
    end
    local function said(bliss)
      local given = { data = jo.data.pairs(items), recipe = { jo.loss.nll {}, jo.bliss(bliss) } }
      given.steps, given.batch_sentences = 32, 20
      return table.concat((warnings(toy.train, given)), "\n")
    end
    local usual = said {}
    assert.matches("shuffle: at alpha = 0.1 [^\n]* of 5 tokens, [^\n]* alpha to 0.4 or", usual)
    assert.matches("replace: [^\n]* alpha to 0.2 or", usual)
    assert.not_matches("cannot change", said { alpha_shuffle = 0.4, alpha_replace = 0.2 })
    assert.not_matches("replace: ", said { min_one = true })
    assert.not_matches("cannot change", said { without = "augmentation" })
  end)

  it("say that CLAPS's β is too heavy for an untrained model", function()
    local function said(claps, model)
      local recipe = { jo.loss.nll {}, jo.claps(jo.options.merge({ epsilon = 1, eta = 1 }, claps)) }
      return table.concat((warnings(toy.train, { recipe = recipe, model = model })), "\n")
    end
    assert.matches("claps: at beta = 1 .* set beta = 0.1 or less", said {})
    assert.not_matches("beta", said { beta = 0.1 })
    assert.not_matches("beta", said { weight = 0.1 })
    assert.not_matches("beta", said { imposter = false, distant = false })
    assert.not_matches("beta", said({}, toy.train({ steps = 150 }).model))
  end)

  it("name a term that has no gradient, unless it is 0 or the model is frozen", function()
    local function detached(step)
      return (step.decoder_states:detach() ^ 2):sum()
    end
    local function nothing()
      return jo.tensor(0)
    end
    assert.equal(1, count("own: this term has no gradient", own(detached)))
    assert.equal(0, count("no gradient", own(nothing)))
    local frozen = { "embedding", "encoder", "decoder" }
    assert.equal(0, count("no gradient", { jo.loss.nll {}, jo.claps {} }, frozen))
  end)
end)

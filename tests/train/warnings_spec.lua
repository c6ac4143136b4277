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

  it("give an ingredient's first message, and no more", function()
    local function warn(row)
      return row.step >= 2 and "now at " .. row.step or nil
    end
    local recipe = { jo.loss.nll {}, { name = "own", perturb = function() end, warn = warn } }
    assert.same({ 1, 1 }, { count("own: now at", recipe), count("own: now at 2", recipe) })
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

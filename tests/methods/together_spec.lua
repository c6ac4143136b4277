local jo = require("jostle")
local numbers = require("tests.support.numbers")
local toy = require("tests.support.toy")

local METHODS = {
  jo.perturb.word_dropout { rate = 0.3 },
  jo.perturb.blank { rate = 0.3 },
  jo.perturb.local_shuffle(),
  jo.perturb.switchout(),
  jo.seqmix { alpha = 1 },
  jo.bliss { gamma = 0.9, alpha = 0.6 },
  jo.claps(),
  jo.naive_contrastive(),
  jo.word_dropout_contrastive(),
  jo.r3f(),
  jo.r_drop(),
  jo.simcut(),
}

describe("methods together", function()
  it("each still count, beside any other and in either order", function()
    local data, alone = toy.corpus(6), {}
    local function loss(first, second)
      local recipe = { jo.loss.nll(), first, second }
      local row = toy.train({ recipe = recipe, data = data, steps = 1 }).history[1]
      assert.is_true(row.loss < math.huge and row.grad_norm < math.huge)
      return row.loss
    end
    for i, method in ipairs(METHODS) do
      alone[i] = loss(method)
    end
    for i, first in ipairs(METHODS) do
      for j, second in ipairs(METHODS) do
        local both = i ~= j and loss(first, second)
        assert.is_true(both ~= alone[i] and both ~= alone[j], i .. " and " .. j)
      end
    end
  end)

  it("learn, as SwitchOut, CLAPS and R-Drop", function()
    local recipe = { jo.loss.nll(), jo.perturb.switchout { tau = 2 }, jo.claps(), jo.r_drop() }
    local model, data = toy.model(), toy.corpus(16, 2)
    local before = jo.tensor(model:score(data)):sum():item()
    local optimizer = jo.optim.adam { lr = 1e-2 }
    toy.train { model = model, recipe = recipe, steps = 60, optimizer = optimizer }
    assert.is_true(jo.tensor(model:score(data)):sum():item() > 0.7 * before)
  end)

  it("resume bit for bit, all in one recipe", function()
    local recipe = { jo.loss.nll(), METHODS }
    toy.in_folder(function(dir)
      toy.train { recipe = recipe, steps = 1, dir = dir }
      local resumed = toy.train { recipe = recipe, steps = 3, dir = dir }
      assert.same(
        toy.weights(toy.train({ recipe = recipe, steps = 3 }).model),
        toy.weights(resumed.model)
      )
    end)
  end)

  it("edit a pair alike whichever micro-batch it is in", function()
    local function loss(size, accumulate)
      return toy.train({
        model = toy.model { dropout = 0 },
        data = toy.corpus(8),
        recipe = { jo.loss.nll(), unpack(METHODS, 1, 4) },
        batch_sentences = size,
        accumulate = accumulate,
        steps = 1,
      }).history[1].loss
    end
    numbers.close(loss(8, 1), loss(4, 2))
  end)
end)

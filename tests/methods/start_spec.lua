local jo = require("jostle")
local toy = require("tests.support.toy")

-- Stands in for the likelihood, and reports whatever accuracy a test wants.
local function teacher(accuracy_at)
  return jo.ingredient {
    name = "nll",
    loss = function(step)
      local sum = step.model:nll(step.decoder_states, step.batch.target)
      return sum, { accuracy = accuracy_at(step.update) }
    end,
  }
end

-- The first update at which some of the gradient has started, and the first with all of it.
local function start_of(accuracy_at, given, steps)
  local naive = jo.naive_contrastive(given)
  local run =
    toy.train { recipe = { teacher(accuracy_at), naive }, steps = steps, batch_sentences = 2 }
  local first, whole
  for update, row in ipairs(run.history) do
    local share = row["naive_contrastive.started"]
    first, whole = first or share > 0 and update or nil, whole or share == 1 and update or nil
    assert.is_true(not whole or share == 1)
  end
  return { first, whole }
end

describe("a late start", function()
  for name, given in pairs {
    claps = {},
    naive_contrastive = {},
    cont = { n = 2, max_length = 6 },
    word_dropout_contrastive = {},
  } do
    it(("keeps jo.%s from a model that cannot translate yet"):format(name), function()
      local function embedding(method)
        local run = toy.train { recipe = { jo.loss.nll {}, method } }
        return run.model.weights["embedding.weight"]:detach()
      end
      local function moved(more)
        return (embedding(jo[name](jo.options.merge(given, more))) - embedding()):abs():max():item()
      end
      assert.is_true(moved {} < 1e-5)
      assert.is_true(moved { start = 0 } > 1e-3)
    end)
  end

  it("trains the head meanwhile", function()
    local function head(steps)
      local run = toy.train { recipe = { jo.loss.nll {}, jo.claps {} }, steps = steps }
      return run.model.heads.claps.projection.weight:totable()
    end
    assert.not_same(head(1), head(2))
  end)

  it("comes once the running accuracy is there, and is not taken back", function()
    local function accuracy_at(update)
      return update > 10 and update <= 40 and 1 or 0
    end
    -- 1 - 0.95^n passes 0.4 at n = 10 and 0.5 at n = 14, and the next update sees it.
    assert.same({ 21, 25 }, start_of(accuracy_at, {}, 70))
  end)

  it("comes by the count of updates on a hard task, and sooner for a trained model", function()
    local function stuck_at(accuracy)
      return function()
        return accuracy
      end
    end
    assert.same({ 41, 50 }, start_of(stuck_at(0.3), {}, 60))
    assert.same({}, start_of(stuck_at(0), {}, 60))
    assert.same({ 51 }, start_of(stuck_at(0), { start = 0.01 }, 60))
  end)

  it("goes on from the middle of its rise in a resumed run", function()
    local function rising(given)
      local perfect = teacher(function()
        return 1
      end)
      return toy.train(jo.options.merge(given, { recipe = { perfect, jo.claps {} } }))
    end
    toy.in_folder(function(dir)
      assert.near(0.5, rising({ dir = dir, steps = 13 }).history[13]["claps.started"], 0.4)
      assert.same(rising({ steps = 16 }).history, rising({ dir = dir, steps = 16 }).history)
    end)
  end)

  it("waits for nothing in a recipe that teaches nothing else", function()
    local run = toy.train { recipe = { jo.claps {} }, steps = 1 }
    assert.equal(1, run.history[1]["claps.started"])
  end)
end)

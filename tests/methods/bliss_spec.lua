local distribution = require("tests.support.distribution")
local jo = require("jostle")
local mistake = require("tests.support.mistakes")
local numbers = require("tests.support.numbers")
local toy = require("tests.support.toy")

local assert_distribution, perturbed = distribution.matches, distribution.perturbed

local function replaced_count(length)
  return function(source, start)
    return jo.tensor({ unpack(source.replaced, start + 1, start + length + 1) }):sum():item()
  end
end

describe("BLISS's controller", function()
  it("draws from the truncated geometric distribution", function()
    local rng, counts = jo.rng(1), {}
    for _ = 1, 60000 do
      local l = jo.perturb.smooth_count(rng, 3)
      counts[l] = (counts[l] or 0) + 1
    end
    assert_distribution({ 0.409836, 0.327869, 0.262295 }, counts)
  end)

  it("fires with probability gamma, up to alpha of the sentence", function()
    local counts =
      perturbed(jo.perturb.replace { gamma = 0.6, alpha = 0.3 }, 10, replaced_count(10))
    assert_distribution({ [0] = 0.4, 0.6 * 0.409836, 0.6 * 0.327869, 0.6 * 0.262295 }, counts)
  end)

  it("reaches a sentence of three tokens by default, and a twentieth of a long one", function()
    assert.same({ 3000 }, perturbed(jo.bliss({ gamma = 1 })[2], 3, replaced_count(3)))
    local largest = jo.bliss { gamma = 1, smooth = false }
    assert.same({ [2] = 3000 }, perturbed(largest[2], 50, replaced_count(50)))
    local moved = perturbed(largest[1], 3, function(source, start)
      return source.origin[start + 1]
    end)
    assert_distribution({ 1 / 3, 1 / 3, 1 / 3 }, moved)
  end)

  it("skips short sentences unless min_one, and takes the cap when not smooth", function()
    assert.same(
      { [0] = 3000 },
      perturbed(jo.bliss({ preset = "published", gamma = 1 })[2], 9, replaced_count(9))
    )
    assert.same(
      { 3000 },
      perturbed(jo.perturb.replace { gamma = 1, alpha = 0.1, min_one = true }, 9, replaced_count(9))
    )
    assert.same(
      { [3] = 3000 },
      perturbed(
        jo.perturb.replace { gamma = 1, alpha = 0.3, smooth = false },
        10,
        replaced_count(10)
      )
    )
  end)

  it("shuffles one window, placed and permuted uniformly", function()
    local counts = perturbed(
      jo.perturb.shuffle { gamma = 1, alpha = 0.75, smooth = false },
      4,
      function(source, start)
        return table.concat(source.origin, "", start + 1, start + 5)
      end
    )
    local want = { ["12345"] = 2 / 12, ["13245"] = 2 / 12 }
    for order in ("21345 23145 31245 32145 12435 13425 14235 14325"):gmatch("%d+") do
      want[order] = 1 / 12
    end
    assert_distribution(want, counts)
  end)
end)

describe("BLISS's heads", function()
  -- a b c d e becomes a d c b e, and then d and e are replaced.
  local edits = jo.ingredient {
    name = "edits",
    perturb = function(batch)
      batch.source:permute(1, { 2, 3, 4 }, { 3, 2, 1 })
      batch.source:replace(1, { 2, 5 }, { 9, 9 })
    end,
  }
  local text = "rot blau hund katze haus"
  local x = toy.tokenizer():encode(text)
  -- stylua: ignore
  local LABELS = {
    split = { token = { -1, x[4], -1, -1, x[5] }, position = { -1, 3, -1, 1, -1 } },
    union = { token = { -1, x[4], -1, x[2], x[5] }, position = { -1, 3, -1, 1, 4 } },
    all = { token = { x[1], x[4], x[3], x[2], x[5] }, position = { 0, 3, 2, 1, 4 } },
  }

  for policy, labels in pairs(LABELS) do
    it("label the right slots under " .. policy, function()
      local want = {}
      local reference = jo.ingredient {
        name = "reference",
        loss = function(step)
          for head, classes in pairs(labels) do
            want[head] =
              jo.cross_entropy(step.model.heads[head](step.encoder_states:slice(1, 1, 5)), classes)
                :item()
          end
          return jo.tensor(0)
        end,
      }
      local recipe = { edits, jo.bliss { gamma = 0, labels = policy }, reference }
      local data = jo.data.pairs { { text, "red" } }
      local row = toy.train({ data = data, recipe = recipe, steps = 1 }).history[1]
      numbers.close({ want.token / 2, want.position / 2 }, { row.token, row.position })
      numbers.close(0.005 * (want.token + want.position) / 2, row.loss)
      assert.equal(3 / 5, row.perturbed)
      assert.is_number(row["token.accuracy"])
    end)
  end

  it("give no position label past 400", function()
    local data = jo.data.pairs { { ("rot "):rep(402), "red" } }
    local swap = jo.ingredient {
      name = "swap",
      perturb = function(batch)
        batch.source:permute(1, { 401, 402 }, { 2, 1 })
      end,
    }
    local run = toy.train { data = data, recipe = { swap, jo.loss.position() }, steps = 1 }
    assert.equal(0, run.history[1].position)
  end)
end)

describe("BLISS", function()
  it("with gamma = 0 trains as the baseline does, bit for bit", function()
    local function train(extra)
      return toy.train { recipe = { jo.loss.nll(), extra }, clip = 0.5, steps = 8 }
    end
    local plain, bliss = train(), train(jo.bliss { gamma = 0, alpha = 0.5 })
    bliss.model.heads = {}
    assert.same(toy.weights(plain.model), toy.weights(bliss.model))
    assert.equal(plain.history[8].loss, bliss.history[8].loss)
  end)

  it("is the list of its four pieces", function()
    local pieces = {
      jo.perturb.shuffle { alpha = 0.9 },
      jo.perturb.replace { alpha = 0.5 },
      jo.loss.token(),
      jo.loss.position { weight = 1 },
    }
    local whole = jo.bliss { alpha = 0.5, alpha_shuffle = 0.9, lambda_position = 1 }
    assert.same(toy.train({ recipe = pieces }).history, toy.train({ recipe = whole }).history)
  end)

  local function history(recipe)
    return toy.train({ recipe = { jo.loss.nll(), recipe }, steps = 2 }).history
  end

  for without, meaning in pairs {
    augmentation = { gamma = 0, labels = "all" },
    smooth = { smooth = false },
    token = { lambda_token = 0 },
    position = { lambda_position = 0 },
  } do
    it("without " .. without .. " overrides just what that ablation sets", function()
      local full = { gamma = 0.9, alpha = 0.9, lambda_token = 1, lambda_position = 2 }
      local ablated = history(jo.bliss(jo.options.merge(full, { without = without })))
      assert.same(history(jo.bliss(jo.options.merge(full, meaning))), ablated)
      assert.are_not.same(history(jo.bliss(full)), ablated)
    end)
  end

  it("with SwitchOut is that and the token head, and refuses what no longer applies", function()
    assert.same(
      history { jo.perturb.switchout { tau = 0.1 }, jo.loss.token { weight = 1 } },
      history(jo.bliss { switchout = { tau = 0.1 }, lambda_token = 1 })
    )
    mistake("gamma has no meaning with switchout", jo.bliss, { switchout = true, gamma = 0.5 })
  end)
end)

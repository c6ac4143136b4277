-- `make parity` compares these methods' losses and gradients with PyTorch, given their random draws.
-- Here are the draws themselves, and what the methods do with real dropout.
local distribution = require("tests.support.distribution")
local jo = require("jostle")
local mistake = require("tests.support.mistakes")
local numbers = require("tests.support.numbers")
local toy = require("tests.support.toy")
local warnings = require("tests.support.warnings")

local function first_row(recipe, given)
  return toy.train(jo.options.merge({ recipe = recipe, steps = 1 }, given)).history[1]
end

describe("SeqMix", function()
  it("takes partners from a uniform permutation, and shares from a folded Beta", function()
    local batch, method = toy.model():batch(toy.corpus(3)), jo.seqmix { alpha = 0.5 }
    local orders, shares, step = {}, {}, {}
    for seed = 1, 1500 do
      step.scratch = {}
      method.perturb(batch, jo.rng(seed), step)
      local order = table.concat(step.scratch.seqmix.partner)
      orders[order] = (orders[order] or 0) + 1
      for _, kept in ipairs(step.scratch.seqmix.kept) do
        local tenth = math.ceil(kept * 10)
        shares[tenth] = (shares[tenth] or 0) + 1
      end
    end
    local uniform, folded = {}, {}
    for order in ("123 132 213 231 312 321"):gmatch("%d+") do
      uniform[order] = 1 / 6
    end
    for tenth = 6, 10 do -- Beta(1/2, 1/2) has the distribution function 2/π asin √x.
      folded[tenth] = 4
        / math.pi
        * (math.asin((tenth / 10) ^ 0.5) - math.asin(((tenth - 1) / 10) ^ 0.5))
    end
    distribution.matches(uniform, orders)
    distribution.matches(folded, shares)
  end)

  it("changes nothing where all pairs are one and the same", function()
    local data = toy.corpus(8):map(function()
      return "rot hund", "red dog"
    end)
    local function loss(extra)
      local given = { data = data, model = toy.model { dropout = 0 } }
      return first_row({ jo.loss.nll(), extra }, given).loss
    end
    numbers.close(loss(), loss(jo.seqmix { alpha = 2 }))
  end)

  it("is refused twice in a recipe", function()
    local recipe = { jo.loss.nll(), jo.seqmix(), jo.seqmix { name = "again" } }
    mistake("a recipe can hold only one", first_row, recipe)
  end)
end)

describe("R3F", function()
  local NORMAL =
    { [-1] = 0.135905, 0.341345, 0.135905, [0] = 0.341345, [-2] = 0.02275, [3] = 0.02275 }
  for noise, want in pairs { normal = NORMAL, uniform = { [0] = 0.5, 0.5 } } do
    it("adds " .. noise .. " noise of size sigma to the source's embeddings alone", function()
      local seen, counts = { source = {}, target = {} }, {}
      local spy = jo.ingredient {
        name = "spy",
        embed_at = "input",
        embed = function(_, side, x)
          table.insert(seen[side.name], x)
        end,
      }
      local given = { model = toy.model { dropout = 0 }, batch_sentences = 48 }
      first_row({ spy, jo.r3f { sigma = 0.25, noise = noise } }, given)
      -- The lookup scales the table's rows by √16.
      for _, z in ipairs(numbers.flat((seen.source[2] - seen.source[1]) / (0.25 * 4))) do
        local cell = math.max(-2, math.min(3, math.ceil(z)))
        counts[cell] = (counts[cell] or 0) + 1
      end
      distribution.matches(want, counts)
      assert.same(seen.target[1]:totable(), seen.target[2]:totable())
    end)
  end

  it("draws other dropout masks unless told to repeat them", function()
    assert.is_true(first_row({ jo.r3f { sigma = 0 } }).r3f > 1e-3)
    assert.near(0, first_row({ jo.r3f { sigma = 0, dropout = "same" } }).r3f, 1e-6)
  end)
end)

describe("R-Drop", function()
  it("adds a second pass with other masks, and leaves the first as it was", function()
    local row = first_row { jo.loss.nll(), jo.r_drop { alpha = 3 } }
    assert.equal(first_row({ jo.loss.nll() }).nll, row.nll)
    assert.is_true(row["r_drop.kl"] > 1e-3 and row["r_drop.nll"] ~= row.nll)
    numbers.close(row.nll + row["r_drop.nll"] + 3 * row["r_drop.kl"], row.loss)
  end)

  it("smooths as the likelihood does, and warns when there is no dropout", function()
    local recipe = { jo.r_drop(), jo.loss.nll { smoothing = 0.5 } }
    local lines, row = warnings(first_row, recipe, { model = toy.model { dropout = 0 } })
    numbers.close(row.nll, row["r_drop.nll"])
    assert.matches("warning: r_drop: the two passes are the same", table.concat(lines))
  end)

  it("follows run:set", function()
    local run = toy.train { recipe = { jo.r_drop() }, steps = 1 }
    run:set { ["r_drop.alpha"] = 0.5 }
    local row = run:continue({ steps = 1 }).history[2]
    numbers.close(row["r_drop.nll"] + 0.5 * row["r_drop.kl"], row.loss)
  end)
end)

describe("SimCut", function()
  it("adds a KL that is 0 until tokens are cut, once by default", function()
    local function row(given)
      local recipe = { jo.loss.nll(), jo.simcut(given) }
      return first_row(recipe, { model = toy.model { dropout = 0 } })
    end
    assert.near(0, row({ rate = 0 }).simcut, 1e-6)
    local cut = row { rate = 0.5 }
    assert.is_true(cut.simcut > 1e-3)
    numbers.close(cut.nll + cut.simcut, cut.loss)
    numbers.close(cut.nll + 3 * cut.simcut, row({ rate = 0.5, weight = 3 }).loss)
  end)
end)

describe("the word-dropout contrastive loss", function()
  -- "reddog" is one word of several pieces, and the commonest; then comes "cat".
  local sources = { "rot", "hund", "haus", "baum" }
  local whole = { "cat reddog red reddog", "dog cat cat tree", "reddog reddog", "" }
  local shorter = { "cat red reddog", "dog cat tree", "reddog", "" }
  local items = {}
  for i, source in ipairs(sources) do
    items[i] = { source, whole[i] }
  end

  local function check(margin, other, model)
    model = model or toy.model { dropout = 0 }
    local want = 0
    local kept, lost = model:score(sources, whole), model:score(sources, shorter)
    for i = 1, 3 do
      want = want + math.max(0, margin - kept[i] + lost[i]) / 4
    end
    local recipe = { jo.word_dropout_contrastive { margin = margin }, other }
    numbers.close(want, first_row(recipe, { model = model, data = jo.data.pairs(items) }).loss)
  end

  it("drops the first of the commonest word, whole, and nothing from an empty target", function()
    check(2)
  end)

  it("asks nothing of a target that is ahead by the margin", function()
    local model, optimizer = toy.model { dropout = 0 }, jo.optim.adam { lr = 2e-2 }
    toy.train { model = model, data = jo.data.pairs(items), optimizer = optimizer, steps = 60 }
    local leads = jo.tensor(model:score(sources, whole)) - jo.tensor(model:score(sources, shorter))
    leads = leads:slice(1, 1, 3)
    assert.is_true(leads:max():item() > leads:mean():item() + 0.1)
    check(leads:mean():item(), nil, model)
  end)

  it("scores both targets alike when another ingredient changes what the decoder reads", function()
    check(1, {
      name = "inputs",
      perturb = function(batch)
        batch.target.inputs[2] = 9
      end,
    })
    check(1, {
      name = "embeddings",
      embed = function(_, side, x)
        return side.name == "target" and -x or nil
      end,
    })
  end)
end)

describe("the naive contrastive loss", function()
  it("lends its head to jo.embed", function()
    local run = toy.train { recipe = { jo.naive_contrastive() }, steps = 1 }
    assert.equal("claps", jo.embed(run.model, toy.corpus(4)).pooling)
  end)
end)

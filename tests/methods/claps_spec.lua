-- `make parity` compares CLAPS's losses and gradients with PyTorch; these check its definitions.
local jo = require("jostle")
local mistake = require("tests.support.mistakes")
local numbers = require("tests.support.numbers")
local toy = require("tests.support.toy")
local warnings = require("tests.support.warnings")

local contrastive = jo.contrastive

local function cosine(a, b)
  local ab, aa, bb = 0, 0, 0
  for i = 1, #a do
    ab, aa, bb = ab + a[i] * b[i], aa + a[i] ^ 2, bb + b[i] ^ 2
  end
  return ab / math.sqrt(aa * bb)
end

local function reference_nce(anchor, positive, given)
  local total, group = 0, given.negative_group or math.huge
  for i, z in ipairs(anchor) do
    local function s(v)
      return math.exp(cosine(z, v) / given.tau)
    end
    local below = (given.exclude_positive and 0 or s(positive[i]))
      + (given.negative and s(given.negative:totable()[i]) or 0)
    for j, other in ipairs(given.others and given.others:totable() or positive) do
      if j ~= i and math.floor((j - 1) / group) == math.floor((i - 1) / group) then
        below = below + s(other)
      end
    end
    total = total - math.log(s(positive[i]) / below)
  end
  return total
end

describe("info_nce", function()
  local function vectors(seed, rows)
    return jo.rng(seed):normal { rows or 4, 3 }
  end
  for name, given in pairs {
    ["in-batch negatives"] = { tau = 0.1 },
    ["other negatives and an imposter"] = {
      tau = 0.5,
      others = vectors(3, 6),
      negative = vectors(4),
    },
    ["the positive excluded"] = { tau = 0.5, exclude_positive = true },
    ["groups"] = { tau = 1, negative_group = 2 },
  } do
    it("matches the definition with " .. name, function()
      local want = reference_nce(vectors(1):totable(), vectors(2):totable(), given)
      numbers.close(want, contrastive.info_nce(vectors(1), vectors(2), given))
      numbers.check_derivative(function(anchor, positive)
        return contrastive.info_nce(anchor, positive, given)
      end, { vectors(1) * 2, vectors(2) * 2 })
    end)
  end
end)

describe("the perturbed states", function()
  local model = toy.model()
  local step = model:forward(model:batch(toy.corpus(4)), { dropout = false })
  local H, target, W = step.decoder_states, step.batch.target, model.weights["embedding.weight"]
  local p = model:logits(H):softmax()

  it(
    "of an imposter lie epsilon along the closed-form gradient, and lower the likelihood",
    function()
      local labels = {}
      for row, id in ipairs(target.ids) do
        labels[row] = id + 1
      end
      local imposter = contrastive.imposter(step, { epsilon = 0.5 })
      numbers.close(0.5 * jo.unit(p:matmul(W) - W:rows(labels)), imposter - H)
      assert.is_true(model:nll(imposter, target):item() > model:nll(H, target):item())
      local whole = contrastive.imposter(step, { epsilon = 2, norm = "sequence" }) - H
      numbers.close({ 4, 4, 4, 4 }, jo.pool((whole ^ 2):sum(2), target, "sum"))
    end
  )

  it("of a distant target move away from the source, and then back to the distribution", function()
    local distant, kl, mid = contrastive.distant_target(step, { eta = 0.5 })
    local function nce(states)
      return contrastive.info_nce(
        jo.pool(step.encoder_states, step.batch.source),
        jo.pool(states, target)
      )
    end
    numbers.close(0.5 * jo.unit(jo.grad(nce, H)), mid - H)
    numbers.close(-0.5 * jo.unit((model:logits(mid):softmax() - p):matmul(W)), distant - mid, 1e-4)
    numbers.close(model:kl(H, mid), kl)
    assert.is_true(nce(mid):item() > nce(H):item())
  end)

  it("leave the parameters' gradients alone, and carry gradient to H unless detached", function()
    for _, perturb in ipairs { contrastive.imposter, contrastive.distant_target } do
      numbers.close(H * 0 + 1, jo.grad(perturb(step):sum(), H))
      assert.is_false(perturb(step, { detach = true }):on_tape())
    end
    assert.is_nil(W:grad())
  end)

  it("of a lone pair's distant target equal H", function()
    local alone = model:forward(model:batch(toy.corpus(1)))
    assert.same(alone.decoder_states:totable(), contrastive.distant_target(alone):totable())
  end)
end)

describe("CLAPS", function()
  local function first_update(given, model)
    local optimizer = jo.optim.adam { beta1 = 0 } -- so its first moment is the gradient
    local run =
      toy.train { model = model, recipe = { jo.claps(given) }, optimizer = optimizer, steps = 1 }
    return run.history[1],
      function(name)
        return run.optimizer.state["first." .. name]:norm():item()
      end
  end

  it("weighs its terms by alpha and beta, and logs its steps", function()
    local row, gradient = first_update { alpha = 2, beta = 3, epsilon = 2 }
    numbers.close(
      2 * row["claps.kl"] + 3 * (row["claps.negative"] + row["claps.positive"]),
      row.loss
    )
    assert.near(2 / 4, row["claps.imposter_ratio"], 1e-3) -- a normalised state has length √16
    assert.is_true(row["claps.distant_ratio"] > 0 and row["claps.accuracy"] <= 1)
    assert.is_true(
      gradient("heads.claps.projection.weight") > 0 and gradient("decoder.norm.gain") > 0
    )
  end)

  it("as released leaks into the projection and the output matrix alone, in translation", function()
    local row, gradient =
      first_update({ preset = "released", beta = 0 }, toy.model { tied = false })
    numbers.close(row["claps.leaked_nce"] + row["claps.leaked_kl"], row.loss)
    assert.is_true(gradient("heads.claps.projection.weight") > 0 and gradient("output.weight") > 0)
    assert.same({ 0, 0 }, { gradient("decoder.norm.gain"), gradient("embedding.weight") })
    row = first_update { preset = "released", task = "question_generation" }
    numbers.close(0.5 * (row["claps.negative"] + row["claps.positive"]), row.loss)
  end)

  it("finds the same imposter whether or not the likelihood's gradient is at hand", function()
    local function negative(recipe)
      return toy.train({ recipe = recipe, steps = 1 }).history[1]["claps.negative"]
    end
    local alone = negative { jo.claps() }
    numbers.close(alone, negative { jo.loss.nll(), jo.claps() })
    numbers.close(alone, negative { jo.loss.nll { smoothing = 0.5 }, jo.claps() })
  end)

  it("warns once of steps that dwarf the states, with radii that do not", function()
    local function warned(given)
      local recipe = { jo.loss.nll(), jo.claps(given) }
      local lines, run = warnings(toy.train, { recipe = recipe, steps = 3 })
      return table.concat(lines, "\n"), run.history[1]
    end
    local text = warned { epsilon = 40, eta = 0.1 } -- a normalised state has length 4
    assert.equal(1, select(2, text:gsub("warning", "")))
    assert.matches(
      "claps: its steps are up to 10.0 times as long.* set epsilon = 0.8\n",
      text .. "\n"
    )
    local eta = tonumber(warned({ eta = 40, without = "negative" }):match("set eta = ([%d.]+)"))
    local quiet, row = warned { epsilon = 0.8, eta = eta, beta = 0.1 }
    assert.is_nil(quiet:find("warning"))
    assert.near(0.2, row["claps.distant_ratio"], 0.1)
  end)
end)

describe("CLAPS's options", function()
  it("leave out per, which no term would follow, and are all suggested", function()
    mistake('unknown option "per"', jo.claps, { per = "token" })
    mistake('did you mean "preset"', jo.claps, { presets = "released" })
    mistake('did you mean "without"', jo.claps, { withot = "negative" })
  end)
end)

-- `make parity` compares CLAPS's losses and gradients with PyTorch; these check its definitions.
local jo = require("jostle")
local mistake = require("tests.support.mistakes")
local numbers = require("tests.support.numbers")
local toy = require("tests.support.toy")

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

  it("of a lone pair's distant target equal H under eta, and else move", function()
    local alone = model:forward(model:batch(toy.corpus(1)))
    local states = alone.decoder_states
    assert.same(states:totable(), contrastive.distant_target(alone, { eta = 1 }):totable())
    local _, _, mid = contrastive.distant_target(alone, { far = 0.4 })
    numbers.close(0.4 * states:norm(2), (mid - states):norm(2))
  end)

  it("lie at a share of each state's length by default", function()
    numbers.close(0.05 * H:norm(2), (contrastive.imposter(step) - H):norm(2))
  end)

  it("of a distant target never have a greater KL for a further step back", function()
    local function kl_by_row(states)
      return (p * (p:log() - model:logits(states):log_softmax())):sum(2)
    end
    local _, _, mid = contrastive.distant_target(step, { far = 3 })
    local before = kl_by_row(mid)
    numbers.close(before, select(2, model:kl(H, mid, { by_row = true })), 1e-4)
    for steps = 1, 6 do
      local after = kl_by_row((contrastive.distant_target(step, { far = 3, steps = steps })))
      assert.is_true((after - before):max():item() < 1e-5)
      before = after
    end
    assert.is_true(before:sum():item() < kl_by_row(mid):sum():item() / 4)
  end)

  it("of a fluent imposter are the encoder's, and its text is their greedy reading", function()
    local M = step.encoder_states
    local outputs, moved = contrastive.fluent_imposter(step, { near = 0.5, max_length = 5 })
    numbers.close(
      0.5 * M:norm(2, true) * jo.unit(jo.grad(model:nll(H, target), M)),
      moved - M,
      1e-4
    )
    local pass = step:forward { target = outputs, encoder_states = moved }
    local read = model:argmax(pass.decoder_states):totable()
    for i = 1, outputs.size do
      local ids = outputs:sentence(i)
      assert.same(
        { unpack(ids, 1, #ids - 1) },
        { unpack(read, outputs.offsets[i] + 1, outputs.offsets[i + 1] - 1) }
      )
    end
    assert.not_same(step:generate({ max_length = 5 }).ids, outputs.ids)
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

  it("takes a fluent imposter as its negative, at a share of the encoder's states", function()
    local function first_row(imposter)
      local recipe = { jo.loss.nll(), jo.claps { imposter = imposter, near = 0.2 } }
      return toy.train({ recipe = recipe, steps = 1 }).history[1]
    end
    local fluent = first_row("fluent")
    assert.near(0.2, fluent["claps.imposter_ratio"], 1e-5)
    assert.is_true(fluent["claps.negative"] > first_row(false)["claps.negative"])
    assert.not_equal(first_row(true)["claps.negative"], fluent["claps.negative"])
  end)
end)

describe("CLAPS's options", function()
  it("have the published values under that preset", function()
    local s = jo.claps({ preset = "published" }).settings
    assert.same({ 3, 3, 1, 1 }, { s.epsilon, s.eta, s.alpha, s.beta, s.near, s.far, s.start })
    assert.equal(1, jo.claps({ preset = "published", task = "summarization" }).settings.epsilon)
    assert.is_nil(jo.claps({ preset = "released", near = 0.1 }).settings.epsilon)
    mistake("not both", jo.claps, { far = 1, eta = 1 })
    mistake("give near, not epsilon", jo.claps, { imposter = "fluent", epsilon = 1 })
  end)

  it("leave out per, which no term would follow, and are all suggested", function()
    mistake('unknown option "per"', jo.claps, { per = "token" })
    mistake('did you mean "preset"', jo.claps, { presets = "released" })
    mistake('did you mean "without"', jo.claps, { withot = "negative" })
  end)
end)

-- `make parity` compares these methods' losses and gradients with PyTorch; these check the rest.
local jo = require("jostle")
local mistake = require("tests.support.mistakes")
local numbers = require("tests.support.numbers")
local toy = require("tests.support.toy")

local merge, nll, sequence = jo.options.merge, jo.loss.nll(), jo.sequence
local METHODS = { "reinforce", "self_critical", "adversarial", "minimum_risk", "cont", "brio" }
-- These use no dropout, so that not even its masks can tell micro-batches apart.
local ON_POLICY = { reinforce = true, self_critical = true, adversarial = true }

local function likeness(text, reference)
  return 1 / (1 + math.abs(#text - #reference)) + (text:byte(-1) or 0) / 500
end

local function method(name, given)
  local usual = { n = 3, max_length = 5, reward = name ~= "adversarial" and likeness or nil }
  return jo[name](merge(usual, given))
end

local function step_on(items)
  local model = toy.model()
  return model:forward(model:batch(jo.data.pairs(items)), { dropout = false })
end

local TWO = { { "rot hund", "red dog" }, { "blau haus", "blue house" } }

describe("candidates", function()
  it("come from texts or ids, with or without the end marker, and perhaps once each", function()
    local step = step_on(TWO)
    local red = step.batch.target:sentence(1)
    local lists = { { "red dog", "cat", red, { red[1], red[2] } }, { "red dog", "" } }
    assert.same({ 0, 4, 6 }, step:candidates(lists).group_offsets)
    local distinct = step:candidates(lists, { distinct = true })
    assert.same({ "red dog", "cat", "red dog", "" }, distinct:texts())
    assert.same({ { 1, 1, 2, 2 }, { 0, 2, 4 } }, { distinct.groups, distinct.group_offsets })
    local sources = { "rot hund", "rot hund", "blau haus", "blau haus" }
    numbers.close(step.model:score(sources, distinct:texts()), sequence.pass(step, distinct):logp())
    mistake("1 lists for 2 sources", step.candidates, step, { { "cat" } })
    mistake("each item a list of texts", step.candidates, step, { "cat", "dog" })
  end)

  it("are drawn apart for a pair that a batch holds twice", function()
    local step = step_on(TWO)
    local twice = step:forward { target = step:candidates { { "cat", "dog" }, {} } }
    local texts = twice:generate({ sample = true, max_length = 8 }):texts()
    assert.not_equal(texts[1], texts[2])
  end)

  it("are scored without dropout, as they were drawn, unless it is asked for", function()
    local model = toy.model { dropout = 0.3 }
    local step = model:forward(model:batch(jo.data.pairs(TWO)))
    local samples = step:generate { sample = true, max_length = 3 }
    numbers.close(samples.logp, sequence.pass(step, samples):logp())
    local noisy = sequence.pass(step, samples, { dropout = true })
    assert.is_true(numbers.gap(samples.logp, noisy:logp()) > 1e-3)
  end)

  it("are scored on the plain source when the recipe changes embeddings", function()
    local compared = false
    local function loss(step)
      local samples = step:generate { sample = true, max_length = 3 }
      numbers.close(samples.logp, sequence.pass(step, samples, { dropout = true }):logp())
      compared = numbers.gap(samples.logp, step:logp(samples)) > 1e-3
      return jo.tensor(0)
    end
    local recipe = { nll, jo.seqmix { alpha = 9 }, { name = "watch", loss = loss } }
    toy.train { model = toy.model { dropout = 0 }, recipe = recipe, steps = 1 }
    assert.is_true(compared)
  end)
end)

describe("rewards", function()
  it("are a metric's scores over 100, against every reference, or the mean of several", function()
    local step = step_on { TWO[1], { "blau", "blue house", references = { "blue house", "cat" } } }
    local candidates = step:candidates { { "dog red", "red", "" }, { "cat" } }
    numbers.close({ 1, 2 / 3, 0, 1 }, sequence.rewards(step, candidates, "rouge1"))
    numbers.close({ 0.75, 2 / 3, 0, 1 }, sequence.rewards(step, candidates, { "rouge1", "rougeL" }))
  end)

  it("see the corpus's text, whatever perturbs or cuts the target", function()
    local seen
    local function reward(_, reference, pair)
      seen = { pair.source, reference, pair.fields.topic }
      return 0
    end
    toy.train {
      data = jo.data.pairs { { "rot hund", "red dog likes ☃", topic = "pets" } },
      recipe = { jo.perturb.switchout { tau = 1e-3 }, method("reinforce", { reward = reward }) },
      max_target = 3,
      steps = 1,
    }
    assert.same({ "rot hund", "red dog likes ☃", "pets" }, seen)
  end)

  it("name the cause of each mistake", function()
    mistake("jo.cont: reward must be one of .*bleu.* or a function", jo.cont, { reward = "blue" })
    mistake("jo.brio: reward must be", jo.brio, { reward = {} })
    mistake("jo.brio: n has no meaning with field", jo.brio, { field = "beam", n = 4 })
    mistake('unknown option "reward"', jo.adversarial, { reward = "bleu" })
    mistake("n must be a whole number of at least 2", jo.minimum_risk, { n = 1 })
    for _, reward in ipairs {
      tostring,
      function()
        return 0 / 0
      end,
    } do
      local recipe = { method("reinforce", { reward = reward }) }
      mistake("reward: its result for pair %d+ must be a number", toy.train, { recipe = recipe })
    end
    local recipe = { jo.brio { field = "beam" } }
    mistake("the field beam of pair %d+ must be a list of texts", toy.train, { recipe = recipe })
  end)
end)

describe("the policy gradient", function()
  it("weighs each sample's log p, less an end marker that was forced", function()
    local step = step_on(TWO)
    local samples = step:generate { sample = true, max_length = 2, min_length = 2 }
    local pass = sequence.pass(step, samples)
    local logp = step.model:logp(pass.decoder_states, samples):totable()
    local want = -2 * (logp[1] + logp[2]) + 3 * (logp[4] + logp[5])
    numbers.close(want, sequence.policy_gradient(pass, { 2, -3 }))
    samples.cut[2] = false
    numbers.close(want + 3 * logp[6], sequence.policy_gradient(pass, { 2, -3 }))
    mistake("1 advantages for 2 candidates", sequence.policy_gradient, pass, { 1 })
  end)
end)

describe("the ranking loss", function()
  local candidates = step_on(TWO):candidates { { "red", "dog", "cat", "tree" }, { "blue", "cat" } }
  local scores = jo.tensor { 0.5, 0.2, 0.9, 0.1, 3, 1 }

  it("adds a hinge for each pair of one source, with a margin for each rank between", function()
    -- Ranks 2, 1, 4, 2, and a tie. The pairs 2>1, 2>4, 2>3, 1>3 and 4>3 have gaps 1, 1, 3, 2 and 2.
    local rewards = { 5, 7, 1, 5, 2, 2 }
    local sum, ordered = sequence.ranking_loss(scores, rewards, candidates, { margin = 0.05 })
    numbers.close({ 0.35 + 0 + 0.85 + 0.5 + 0.9, 1, 5 }, { sum, ordered })
    local by_gap = { margin = 0.05, reduction = "gap_mean" }
    local mean = sequence.ranking_loss(scores, rewards, candidates, by_gap)
    numbers.close(0.35 / 2 + 0.85 + (0.5 + 0.9) / 2, mean)
  end)

  it("is 0 where all rewards tie, rounding aside", function()
    assert.equal(
      0,
      sequence.ranking_loss(scores, { 0, 0, 0, 0, 0.3, 0.1 + 0.2 }, candidates):item()
    )
  end)
end)

for _, name in ipairs(METHODS) do
  describe("jo." .. name, function()
    it("resumes bit for bit", function()
      local function outcome(steps, dir)
        local given =
          { recipe = { nll, method(name) }, batch_sentences = 3, steps = steps, dir = dir }
        local run = toy.train(given)
        return { run.history, toy.weights(run.model) }
      end
      toy.in_folder(function(dir)
        outcome(2, dir)
        assert.same(outcome(3), outcome(3, dir))
      end)
    end)

    it("accumulates to the same updates as one large batch", function()
      local function history(batch_sentences, accumulate)
        return toy.train({
          model = toy.model { dropout = ON_POLICY[name] and 0.3 or 0 },
          recipe = { method(name, { others = name == "cont" and 0 or nil }) },
          optimizer = jo.optim.adam { epsilon = 1e-3 },
          batch_sentences = batch_sentences,
          accumulate = accumulate,
          steps = 2,
        }).history
      end
      local parts = history(2, 3)
      for update, row in ipairs(history(6, 1)) do
        assert.is_true(row.grad_norm > 0)
        for column, value in pairs(row) do
          numbers.close(value, parts[update][column], 1e-4, column)
        end
      end
    end)
  end)
end

describe("the sequence-level methods", function()
  it("train in one recipe with each other, BLISS, SwitchOut, SeqMix, CLAPS and R-Drop", function()
    local recipe = { nll, jo.bliss { switchout = true }, jo.seqmix(), jo.claps(), jo.r_drop() }
    table.insert(recipe, jo.scheduled_sampling())
    for _, name in ipairs(METHODS) do
      table.insert(recipe, jo[name] { n = 2, max_length = 4 })
    end
    local row = toy.train({ recipe = recipe, batch_sentences = 3, steps = 2 }).history[2]
    assert.is_nil(row.skipped)
    for _, name in ipairs(METHODS) do
      assert.is_true(math.abs(row[name] or row[name .. ".policy"]) < math.huge, name)
    end
  end)

  for _, name in ipairs { "reinforce", "self_critical", "minimum_risk", "brio" } do
    it("raise the reward by " .. name .. " alone", function()
      local function few_letters(text)
        return 1 / (1 + #text)
      end
      local given = { reward = few_letters, max_length = 2, n = 4 }
      local history = toy.train({
        recipe = { jo[name](merge(given, name == "brio" and { sample = true } or nil)) },
        optimizer = jo.optim.adam { lr = 3e-2 },
        steps = 25,
      }).history
      assert.is_true(history[25][name .. ".reward"] > 1.5 * history[1][name .. ".reward"])
    end)
  end

  for name, column in pairs { adversarial = "accuracy", cont = "ordered" } do
    it(
      "teach the head of " .. name .. " to tell references from an untrained model's outputs",
      function()
        local history = toy.train({
          recipe = {
            jo[name] { n = 2, max_length = 8, policy = name == "adversarial" and 0 or nil },
          },
          optimizer = jo.optim.adam { lr = 1e-2 },
          steps = 30,
        }).history
        local key = name .. "." .. column
        assert.is_true(history[1][key] < 0.65 and history[30][key] > 0.75)
      end
    )
  end

  it("keep REINFORCE's baseline as the decayed mean of earlier updates' rewards", function()
    local run = toy.train { recipe = { method("reinforce", { decay = 0.5 }) }, accumulate = 2 }
    local R, b = {}, {}
    for update, row in ipairs(run.history) do
      R[update], b[update] = row["reinforce.reward"], row["reinforce.baseline"]
    end
    local fourth = (R[1] / 4 + R[2] / 2 + R[3]) / 1.75
    numbers.close({ 0, R[1], (R[1] / 2 + R[2]) / 1.5, fourth }, b, 1e-12)
  end)

  it("train the discriminator and the model by a term each", function()
    local function moved(given)
      local model = toy.model()
      local function train(weights)
        local recipe = { method("adversarial", weights) }
        return toy.weights(toy.train({ model = model, recipe = recipe, steps = 1 }).model)
      end
      local before, after, changed = train { weight = 0 }, train(given), {}
      for name, values in pairs(before) do
        if numbers.gap(values, after[name]) > 0 then
          changed[name:match("^heads") or "model"] = true
        end
      end
      return changed
    end
    assert.same({ heads = true }, moved { policy = 0 })
    assert.same({ model = true }, moved { discriminator = 0 })
  end)
end)

describe("scheduled sampling", function()
  -- For each update: the share of the inputs that could change that did, and the same as logged.
  local function shares(rate, given)
    local model, seen = toy.model(), {}
    local function watch(batch, _, step)
      local target, clean = batch.target, batch.target:restored()
      local states = step:forward({ target = clean, dropout = false }).decoder_states
      local predicted = model:argmax(states):totable()
      local counts = seen[step.update] or { changed = 0, could = 0, inputs = 0 }
      assert.same(clean.ids, target.labels[1].ids)
      for row, input in ipairs(target.inputs) do
        local other = clean.origin[row] > 1 and predicted[row - 1] or clean.inputs[row]
        assert.is_true(input == clean.inputs[row] or input == other)
        counts.changed = counts.changed + (input ~= clean.inputs[row] and 1 or 0)
        counts.could = counts.could + (other ~= clean.inputs[row] and 1 or 0)
      end
      counts.inputs, seen[step.update] = counts.inputs + #target.ids - batch.size, counts
    end
    local recipe =
      { nll, jo.scheduled_sampling { rate = rate }, { name = "watch", perturb = watch } }
    local usual = { model = model, data = toy.corpus(400), recipe = recipe, steps = 1 }
    local found = {}
    for update, row in ipairs(toy.train(merge(usual, given)).history) do
      numbers.close(seen[update].changed / seen[update].inputs, row["scheduled_sampling.share"])
      found[update] = seen[update].changed / seen[update].could
    end
    return found
  end

  it("feeds a quarter of the predictions, whatever the micro-batches", function()
    local whole = shares(nil, { batch_sentences = 400 })
    assert.near(0.25, whole[1], 0.045) -- four deviations over 1,500 inputs
    assert.same(whole, shares(nil, { batch_sentences = 100, accumulate = 4 }))
  end)

  it("follows a schedule, within 0 to 1", function()
    local function rising(update, planned)
      return (update - 1) / (planned - 1)
    end
    assert.same({ 0, 1 }, shares(rising, { steps = 2 }))
    mistake("rate must be a number from 0 to 1 or a schedule", jo.scheduled_sampling, { rate = 2 })
    mistake("the rate must be a number from 0 to 1", shares, jo.schedule.constant { peak = 2 })
  end)
end)

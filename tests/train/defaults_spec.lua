local fails = require("tests.support.fails")
local jo = require("jostle")
local json = require("jostle.base.json")
local numbers = require("tests.support.numbers")
local toy = require("tests.support.toy")
local warnings = require("tests.support.warnings")

local function train(given)
  local usual = { model = toy.model(), data = toy.corpus(48), batch_sentences = 8, steps = 4 }
  return jo.train(jo.options.merge(usual, given))
end

describe("jo.schedule.fitted", function()
  local rate = jo.schedule.fitted { peak = 1 }

  it("rises for a tenth of a short run, and falls to its end", function()
    numbers.close(
      { 0.5, 1, 1, 0.5, 1 / 18 },
      { rate(1, 20), rate(2, 20), rate(3, 20), rate(12, 20), rate(20, 20) }
    )
    assert.equal(1, rate(1, 1))
  end)

  it("cools as the inverse square root in a run without an end in sight", function()
    numbers.close({ 0.5, 1, 0.5 }, { rate(200, 1e9), rate(2000, 1e9), rate(8000) })
  end)
end)

describe("the defaults of jo.train", function()
  it("go by the width, and by whether the model is new", function()
    local function chosen(model)
      local run = train { model = model, steps = 1 }
      local now = run:settable()
      return { run.history[1].lr, now["nll.smoothing"], now.clip, now["optimizer.momentum"] or 0 }
    end
    local model = toy.model { width = 512 }
    numbers.close({ 2 / 512, 0.1, 1, 0.85 }, chosen(model))
    numbers.close({ 0.25 / 512, 0, 1, 0 }, chosen(model))
    numbers.close(0.5 / 128 / 4000, chosen(toy.model { width = 128, norm = "post" })[1], 1e-9)
  end)

  it("take smaller batches where some epochs would be few updates", function()
    local defaults = require("jostle.train.defaults")
    local function size(words, epochs, kind)
      local data = toy.corpus(100, 1, words, words)
      return defaults.batch_tokens(toy.model(), data, epochs, jo.optim[kind or "adam"] {})
    end
    assert.same({ 512, 1024, 2048 }, { size(9, 1), size(9, 1100), size(9, 2100) })
    assert.same({ 1024, 2048 }, { size(9, 300, "muon"), size(9, 550, "muon") })
    assert.same({ 1024, 2048 }, { size(49, 1), size(99, 1) })
    toy.in_folder(function(dir)
      local given = { model = toy.model(), data = toy.corpus(200, 1, 9, 9), dir = dir }
      assert.equal(4, jo.train(jo.options.merge(given, { epochs = 1 })).step)
      assert.equal(1020, jo.train(jo.options.merge(given, { steps = 5 })).history[5].tokens)
    end)
  end)

  it("add nothing to an optimiser of one's own", function()
    local now = train({ optimizer = jo.optim.adam {} }):settable()
    assert.same({ 0, false }, { now["nll.smoothing"], now.clip })
  end)
end)

describe("a stored run", function()
  it("resumes with a model that is no longer new, as it began", function()
    toy.in_folder(function(dir)
      local model = toy.model { width = 128 }
      train { model = model, dir = dir }
      local run = train { model = model, dir = dir, steps = 10 }
      numbers.close(8e-3 * (1 - 3 / 9), run.history[5].lr, 1e-9)
      assert.equal(0.85, run:settable()["optimizer.momentum"])
      assert.equal(0.1, run:settable()["nll.smoothing"])
    end)
  end)

  it("keeps Adam, if that was the default when it began", function()
    toy.in_folder(function(dir)
      local model = toy.model()
      local former = require("jostle.train.defaults").optimizer(model, { kind = "adam" })
      former.chosen = {}
      local recipe = { jo.loss.nll {} }
      train { model = model, dir = dir, optimizer = former, recipe = recipe }
      local run = train { model = toy.model(), dir = dir, steps = 10, recipe = recipe }
      assert.same({ "adam", 10 }, { run.optimizer.kind, run.step })
    end)
  end)

  -- As the first release described it: without the list of what was left open.
  local function forget_what_was_open(dir)
    local state = json.read(dir .. "/checkpoint/state.json")
    state.settings.open = nil
    assert(os.remove(dir .. "/checkpoint/checksums.json"))
    state.version = 1
    json.write(dir .. "/checkpoint/state.json", state)
  end

  it("of the first release goes on with that release's defaults", function()
    local former = {
      recipe = {
        jo.loss.nll {},
        jo.bliss { preset = "published" },
        jo.claps { preset = "published" },
        jo.r_drop { alpha = 5 },
      },
      optimizer = jo.optim.adam { lr = jo.schedule.inverse_sqrt { peak = 1e-3, warmup = 400 } },
    }
    local recipe = { jo.loss.nll {}, jo.bliss {}, jo.claps {}, jo.r_drop {} }
    toy.in_folder(function(dir)
      train(jo.options.merge(former, { dir = dir }))
      forget_what_was_open(dir)
      local said = warnings(train, { recipe = recipe, dir = dir, steps = 6 })
      assert.matches("keeps the values that it began with for clip, .*recipe.claps.beta", said[2])
      local run = train { recipe = recipe, dir = dir, steps = 8 }
      local whole = train(jo.options.merge(former, { steps = 8 }))
      assert.same(whole.history, run.history)
      assert.same(toy.weights(whole.model), toy.weights(run.model))
    end)
    assert.equal(0.1, recipe[3].settings.beta)
  end)

  it("is refused when a value that was given or set is now left out, or the reverse", function()
    local function claps(given)
      return { recipe = { jo.loss.nll {}, jo.claps(given) } }
    end
    for message, calls in pairs {
      ["claps.beta was 0.5"] = { claps { beta = 0.5 }, claps {} },
      ["claps.beta was 0.1"] = { claps {}, claps { beta = 0.5 } },
      ["claps.alpha was 1"] = { claps { preset = "published" }, claps {} },
      ["claps.alpha was 0"] = { claps {}, claps { preset = "published" } },
      ["clip was 2"] = { { clip = 2 }, {} },
      ["optimizer.lr was 0.001"] = { { optimizer = jo.optim.adam {} }, {} },
      ["claps.far was 0.2"] = { claps {}, claps {}, { ["claps.far"] = 0.2 } },
    } do
      toy.in_folder(function(dir)
        local run = train(jo.options.merge(calls[1], { dir = dir }))
        if calls[3] then run:set(calls[3]):continue { steps = 1 } end
        fails(message, train, jo.options.merge(calls[2], { dir = dir, steps = 8 }))
      end)
    end
  end)
end)

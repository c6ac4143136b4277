local fails = require("tests.support.fails")
local jo = require("jostle")
local open = require("tests.support.open_model")
local toy = require("tests.support.toy")

local DATA = open.DATA

describe("an architecture", function()
  for name, case in pairs {
    rotary = { positions = "rotary", activation = "silu", gated = true },
    learned = { positions = "learned", activation = "gelu_exact", max_positions = 20 },
    convolution = { architecture = "dynamic_conv", layers = 2, norm = "post" },
  } do
    it("trains, decodes and loads: " .. name, function()
      toy.in_folder(function(path)
        local run = open.tuned { model = toy.model(case), steps = 12 }
        assert.is_true(run.history[12].loss < run.history[1].loss - 0.5)
        open.assert_decodes_as_it_scores(run.model)
        run.model:save(path)
        assert.same(run.model.config, jo.load(path).config)
        assert.same(run.model:score(DATA), jo.load(path):score(DATA))
      end)
    end)
  end

  it("keeps outputs within its learned positions", function()
    local model = toy.model { positions = "learned", max_positions = 8 }
    assert.equal(7, #model:generate("rot", { min_length = 20, n = 1 })[1].ids)
    fails(
      "past the model's 8 positions; set max_target",
      model.score,
      model,
      { "rot" },
      { ("red "):rep(9) }
    )
  end)

  it("of a user's is recorded by name, and may gain fields", function()
    toy.in_folder(function(path)
      local function build(config)
        local tree = jo.architecture("transformer")(config)
        tree.encoder[1].feed_forward = jo.nn.mlp(config.width, config.inner or 5, config.width)
        return tree
      end
      jo.architecture("narrow", build)
      local run = toy.train { model = toy.model { architecture = "narrow" }, dir = path, steps = 2 }
      jo.architecture("narrow", build, { inner = jo.options.integer(5, 1) })
      local loaded = jo.load(path)
      assert.same({ 5, run.model:score(DATA) }, { loaded.config.inner, loaded:score(DATA) })
      assert.equal(4, toy.train({ model = toy.model { architecture = "narrow" }, dir = path }).step)
      local wide = toy.model { architecture = "narrow", inner = 9 }
      assert.same({ 9, 16 }, wide.weights["encoder.1.feed_forward.1.weight"]:shape())
      fails('no architecture "narow"', toy.model, { architecture = "narow" })
    end)
  end)
end)

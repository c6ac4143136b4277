-- What is saved and resumed of hooks and replacements.
local fails = require("tests.support.fails")
local jo = require("jostle")
local open = require("tests.support.open_model")
local toy = require("tests.support.toy")
local trials = require("tests.support.experiment")
local warnings = require("tests.support.warnings")

local DATA = open.DATA

local function adapter()
  return jo.ingredient {
    name = "adapter",
    freezes_model = true,
    init = function(model)
      local net = jo.nn.mlp(model.width, 4, model.width)
      model:hook("decoder.1.feed_forward", function(x)
        return x + net(x)
      end)
      return net
    end,
  }
end

describe("what was added to a model", function()
  it("is saved, and refused without its code", function()
    toy.in_folder(function(path)
      local before = toy.weights(toy.model())
      local model = open.tuned({ recipe = { jo.loss.nll {}, adapter() } }).model
      for name, values in pairs(before) do
        assert.same(values, model.weights[name]:totable())
      end
      model:save(path)
      local loaded
      assert.matches(
        "hook on decoder.1.feed_forward",
        warnings(function()
          loaded = jo.load(path)
        end)[1]
      )
      fails('give the ingredient "adapter"', loaded.generate, loaded, "rot")
      fails("takes your code", toy.train, { model = loaded })
      loaded:save(path)
      assert.same(model:score(DATA), jo.load(path):attach(adapter()):score(DATA))
      assert.same(model:score(DATA), model:attach(adapter()):score(DATA))
      assert.same(toy.model():score(DATA), loaded:detach("adapter"):score(DATA))
      assert.not_same(loaded:score(DATA), model:score(DATA))
    end)
  end)

  it("keeps a replacement's weights, under its name", function()
    toy.in_folder(function(path)
      local name, model = "encoder.1.self_attention", toy.model()
      model:replace(name, jo.layers.self_attention(model.config))
      local first = toy.weights(model)[name .. ".new.qkv.weight"]
      open.tuned({ model = model }).model:save(path)
      assert.not_same(first, toy.weights(model)[name .. ".new.qkv.weight"])
      local loaded = jo.load(path)
      fails("call model:replace", loaded.score, loaded, DATA)
      loaded:replace(name, jo.layers.self_attention(model.config))
      assert.same(model:score(DATA), loaded:score(DATA))
      fails("cannot run what was added", loaded.export, loaded, path .. "/exported")
    end)
  end)

  local function wrapper(name, factor)
    return {
      name = name,
      init = function(model)
        local inner = model:module("decoder.1.feed_forward")
        model:replace("decoder.1.feed_forward", {
          own = jo.nn.linear(model.width, model.width),
          forward = function(self, x, pass)
            return factor * inner(x, pass):tanh() + self.own(x)
          end,
        })
      end,
    }
  end

  it("keeps the weights and the order of several on one module", function()
    toy.in_folder(function(path)
      local a, b = wrapper("a", 3), wrapper("b", -1)
      local run = open.tuned { recipe = { jo.loss.nll {}, a, b } }
      local model, scores = run.model, run.model:score(DATA)
      model:save(path)
      assert.same(scores, model:attach({ a, b }):score(DATA))
      assert.same(scores, jo.load(path):attach({ a, b }):score(DATA))
      fails("must come first again", model.attach, jo.load(path), { b, a })
      fails('first call model:detach("b")', model.detach, model, "a")
      assert.same(model:detach("b"):score(DATA), jo.load(path):detach("b"):attach(a):score(DATA))
      fails("modules have changed", run.continue, run, { steps = 1 })
    end)
  end)

  it("keeps a shared module's weights, and gives them to no other", function()
    toy.in_folder(function(path)
      local model, net = toy.model { layers = 2 }, jo.nn.mlp(16, 4, 16)
      local first = model:replace("decoder.1.feed_forward", net)
      model:replace("decoder.2.feed_forward", net)
      first:remove()
      model:save(path)
      local loaded = jo.load(path)
      fails(
        "to start it anew",
        loaded.replace,
        loaded,
        "decoder.2.feed_forward",
        jo.nn.linear(16, 16)
      )
      fails("which this module lacks", loaded.replace, loaded, "decoder.2.feed_forward", jo.unit)
      loaded:replace("decoder.2.feed_forward", jo.nn.mlp(16, 4, 16))
      assert.same(model:score(DATA), loaded:score(DATA))
      model:attach(jo.lora {})
      local fresh = jo.layers.feed_forward(model.config)
      fails(
        'first call model:detach("lora")',
        model.replace,
        model,
        "encoder.1.feed_forward",
        fresh
      )
    end)
  end)

  it("is part of an experiment's identity", function()
    toy.in_folder(function(dir)
      local function hooked(factor)
        local function model()
          local made = toy.model()
          made:hook("decoder.1", function(x)
            return factor * x
          end)
          return made
        end
        return trials.run(dir, { model = model }).failures
      end
      assert.same({ {}, {} }, { hooked(2), hooked(2) })
      assert.matches("the hook on decoder.1 reads another factor", hooked(3)[1].message)
    end)
  end)

  it("needs no code if it only looks on", function()
    toy.in_folder(function(path)
      local model, calls = toy.model(), 0
      model:hook("encoder.1", function()
        calls = calls + 1
      end)
      model:save(path)
      assert.same(model:score(DATA), jo.load(path):score(DATA))
      assert.equal(1, calls)
    end)
  end)

  it("counts as code if it may ever return rows", function()
    local returns_nothing = require("jostle.base.bytecode").returns_nothing
    for _, result in ipairs { "x", "x, x", "f(x)", "x, f(x)", "f(f(x))", "...", "x and f()" } do
      local made =
        assert(load("return function(x, ...) if x then return " .. result .. " end end"))()
      assert.is_false(returns_nothing(made), result)
    end
    assert.is_true(
      returns_nothing(assert(load("if ... then return end f(function() return 1 end)")))
    )
  end)

  for name, make in pairs { adapter = adapter, lora = jo.lora } do
    it("resumes bit for bit, and serves an experiment: " .. name, function()
      toy.in_folder(function(dir)
        local recipe = { jo.loss.nll {}, make() }
        local whole = open.tuned { recipe = recipe, steps = 4 }
        local part = open.tuned { recipe = recipe, steps = 2, dir = dir }
        open.tuned { recipe = recipe, steps = 3, dir = dir, model = part.model }
        assert.same(
          toy.weights(whole.model),
          toy.weights(open.tuned({ recipe = recipe, dir = dir }).model)
        )
        local results = trials.run(dir .. "/e", { variants = { { name = name, recipe = recipe } } })
        assert.same({}, results.failures)
        local model = results:model(name)
        assert.not_same(model:score(DATA), model:detach(name):score(DATA))
      end)
    end)
  end

  it("is part of a run's identity", function()
    toy.in_folder(function(dir)
      local function hooked(factor)
        local model = toy.model()
        model:hook("encoder.1", function(x)
          return factor * x
        end)
        return { model = model, dir = dir }
      end
      toy.train(hooked(2))
      assert.equal(4, toy.train(hooked(2)).step)
      fails("the hook on encoder.1 reads another factor", toy.train, hooked(3))
      fails("the hook on encoder.1 has changed", toy.train, { dir = dir })
    end)
  end)
end)

-- Hooks and replacements, in every kind of pass.
local fails = require("tests.support.fails")
local jo = require("jostle")
local native = require("jostle.base.native")
local numbers = require("tests.support.numbers")
local open = require("tests.support.open_model")
local toy = require("tests.support.toy")

local DATA, SEARCH = open.DATA, open.SEARCH

describe("a model's modules", function()
  it("begin the names of its parameters", function()
    local model = toy.model { preset = "t5-small" }
    local names = {}
    for _, name in ipairs(model:modules()) do
      names[name] = true
    end
    for name in pairs(model.weights) do
      assert.is_true(names[name] or names[name:match("^(.*)%.")], name)
    end
    assert.same({ "decoder.1.feed_forward.in" }, model:modules("dec*.1.*.in"))
  end)

  for _, case in ipairs { { norm = "pre" }, { norm = "post" }, { preset = "t5-small" } } do
    for _, precision in ipairs { "fp32", "bf16" } do
      it(("can all be watched: %s in %s"):format(case.norm or case.preset, precision), function()
        local model, seen = toy.model(jo.options.merge(case, { precision = precision })), {}
        local before = { model:score(DATA), model:generate(DATA, SEARCH) }
        for _, name in ipairs(model:modules()) do
          model:hook(name, function(x)
            seen[name] = x
          end)
        end
        assert.same(before, { model:score(DATA), model:generate(DATA, SEARCH) })
        assert.is_table(open.gradients(model)["embedding.weight"])
        native.collect()
        for _, name in ipairs(model:modules()) do
          assert.is_true(seen[name]:abs():sum():item() > 0, name)
        end
      end)
    end
  end

  it("take a hook's rows, in every kind of pass, until it is removed", function()
    local model, twin = toy.model(), toy.model()
    local before = model:score(DATA)
    local hook = model:hook("decoder.1.self_attention", function(x)
      return 3 * x
    end)
    for _, part in ipairs { "weight", "bias" } do
      local weight = twin.weights["decoder.1.self_attention.out." .. part]
      weight:assign(weight * 3)
    end
    numbers.close(twin:score(DATA), model:score(DATA), 1e-5)
    numbers.close(twin:attention("rot", "red").cross, model:attention("rot", "red").cross, 1e-5)
    numbers.close(
      open.gradients(twin)["embedding.weight"],
      open.gradients(model)["embedding.weight"],
      1e-4
    )
    open.assert_decodes_as_it_scores(model)
    hook:remove()
    assert.same(before, model:score(DATA))
  end)

  it("tell a hook of the pass", function()
    local model, seen = toy.model(), {}
    model:hook("decoder.1", function(x, pass)
      local positions = pass:positions():totable()
      seen[#seen + 1] =
        { pass.side, pass.training, pass.step ~= nil, positions[#x], pass.rng:uniform() }
    end)
    local batch = model:batch(DATA)
    model:forward(batch)
    assert.same({ "target", true, true, #batch.target:sentence(6) - 1 }, { unpack(seen[1], 1, 4) })
    model:generate("rot", { min_length = 2, max_length = 2 })
    assert.same({ "target", false, false, 2 }, { unpack(seen[4], 1, 4) })
    assert.not_equal(seen[3][5], seen[4][5])
  end)

  it("can be a user's own attention, which decodes with no second version", function()
    local model = toy.model()
    local before = model:score(DATA)
    for _, name in ipairs(model:modules("*_attention")) do
      local own = model:module(name)
      model:replace(name, function(x, pass)
        if own.qkv then return own.out(pass:attend(own.qkv(x))) end
        return own.out(pass:attend(own.query(x), { keys_values = pass:project(own.key_value) }))
      end)
    end
    assert.same(before, model:score(DATA))
    model:replace("decoder.1.feed_forward", {
      mix = jo.nn.linear(model.width, 6),
      forward = function(self, x, pass)
        return pass:convolve(x, self.mix(x):reshape(-1, 2, 3))
      end,
    })
    assert.not_same(before, model:score(DATA))
    open.assert_decodes_as_it_scores(model)
  end)

  it("leave no intermediate to the collector", function()
    local model = toy.model { layers = 3, feed_forward = 256 }
    local source = model:batch(toy.corpus(50)).source
    local x = jo.no_grad(model.position, model, model:lookup(source.ids), source)
    native.collect()
    collectgarbage("stop")
    local before = native.C.jo_memory_live()
    jo.no_grad(model.encode, model, x, source)
    local left = tonumber(native.C.jo_memory_live() - before)
    collectgarbage("restart")
    assert.is_true(left < 2 * 4 * x:count(), left)
  end)

  it("name each mistake, and work afterwards", function()
    local model = toy.model()
    local before, kept = model:score(DATA), nil
    fails('did you mean "encoder.1"', model.hook, model, "encodr.1", print)
    fails("fused with the loss", model.hook, model, "output", print)
    for message, f in pairs {
      ["the hook on decoder.1 must return a tensor"] = function()
        return 1
      end,
      ["and returned %[1, 16%]"] = function(x)
        return x:slice(1, 1, 1)
      end,
      ["not assign"] = function(x)
        x:assign(x * 2)
      end,
      ["yield across"] = function()
        coroutine.yield()
      end,
      ["alike at every step"] = function(x, pass)
        kept = pass
        return pass:positions():totable()[1] == 1 and pass:convolve(x, jo.ones(#x, 1, 2)) or x
      end,
    } do
      local hook = model:hook("decoder.1", f)
      local decode = coroutine.wrap(model.generate)
      assert.matches(
        message,
        select(2, pcall(decode, model, DATA, { min_length = 3, max_length = 3 }))
      )
      hook:remove()
    end
    assert.has_error(function()
      kept:attend(jo.ones(1, 48))
    end)
    assert.same(before, model:score(DATA))
  end)
end)

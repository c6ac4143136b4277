local fails = require("tests.support.fails")
local jo = require("jostle")
local native = require("jostle.base.native")
local open = require("tests.support.open_model")
local toy = require("tests.support.toy")

describe("recomputation", function()
  for name, case in pairs {
    pre = { precision = "bf16" },
    post = { norm = "post" },
    t5 = { preset = "t5-small" },
    convolution = { architecture = "dynamic_conv" },
  } do
    it("changes no gradient: " .. name, function()
      local model, middle = toy.model(jo.options.merge(case, { layers = 2 })), nil
      model:hook("decoder.1.cross_attention", function(x, pass)
        return x + pass.rng:normal(x:shape()) * jo.randn(1)
      end)
      model:hook("encoder.1.feed_forward.out", function(x)
        middle = x:tanh()
      end)
      local function loss_of(step, loss)
        local inner = jo.grad(loss, step.encoder_states)
        return loss + (inner * step.encoder_states):sum() + (middle * middle):sum()
      end
      local wanted = open.gradients(model, loss_of)
      model:recompute()
      assert.same(wanted, open.gradients(model, loss_of))
      model:recompute("encoder")
      assert.same(wanted, open.gradients(model, loss_of))
    end)
  end

  it("keeps a fraction of the memory, and none once the tape has gone", function()
    local model = toy.model { layers = 4, feed_forward = 512 }
    local batch = model:batch(toy.corpus(50))
    local function taped()
      jit.flush() -- Compiled code holds on to what earlier specs have dropped.
      native.collect()
      native.collect()
      local before = native.C.jo_memory_live()
      local step = model:forward(batch)
      native.collect()
      return tonumber(native.C.jo_memory_live() - before), step
    end
    local plain = taped()
    model:recompute()
    assert.is_true(taped() < plain / 3)
    local function held_after(passes)
      for _ = 1, passes do
        taped()
      end
      return tonumber(native.C.jo_memory_live())
    end
    assert.equal(held_after(4), held_after(6))
  end)

  it("refuses a module that does other work the second time, or whose weights moved", function()
    local model, calls = toy.model(), 0
    model:recompute()
    local hook = model:hook("encoder.1.feed_forward", function(x)
      calls = calls + 1
      return calls == 1 and x:tanh() or x:reshape(-1):reshape(x:shape())
    end)
    fails("other work the second time", open.gradients, model)
    hook:remove()
    fails("overwritten after its use", open.gradients, model, function(_, loss)
      local weight = model.weights["encoder.1.feed_forward.in.weight"]
      weight:assign(weight * 2)
      return loss
    end)
  end)
end)

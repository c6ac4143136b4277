local jo = require("jostle")
local mistake = require("tests.support.mistakes")
local toy = require("tests.support.toy")

local function by_name(rows)
  local named = {}
  for _, row in ipairs(rows) do
    named[row.name] = row
  end
  return named
end

local function flops(row)
  return row.gflops * row.seconds * 1e9
end

describe("jo.profile", function()
  it("counts calls and arithmetic, and passes arguments and results on", function()
    local a, b = jo.randn(7, 5):requires_grad(), jo.randn(5, 3)
    local profile, first, second = jo.profile(function(times)
      for _ = 1, times do
        a:matmul(b):sum():backward()
      end
      return "done", times
    end, 4)
    assert.same({ "done", 4 }, { first, second })
    local ops = by_name(profile.ops)
    assert.equal(4, ops.product.calls)
    assert.near(4 * 2 * 7 * 5 * 3, flops(ops.product), 1e-6)
    assert.near(4 * 2 * 7 * 5 * 3, flops(ops.product_input_gradient), 1e-6)
    assert.is_nil(ops.product_weight_gradient)
  end)

  it("charges an ingredient for its forward and its backward, and adds up", function()
    local square = jo.ingredient {
      name = "square",
      loss = function(step)
        return step.encoder_states:rows({ 1, 2, 3 }):matmul(jo.ones(step.model.width, 5)):sum()
      end,
    }
    local profile, run = jo.profile(toy.train, { recipe = { jo.loss.nll {}, square }, steps = 2 })
    local parts = by_name(profile.ingredients)
    assert.near(2 * 2 * (2 * 3 * run.model.width * 5), flops(parts.square), 1e-6)
    for _, name in ipairs { "nll", "(model)", "(optimizer)", "(batching)" } do
      assert.is_true(parts[name].seconds > 0, name)
    end
    for _, rows in ipairs { profile.ops, profile.ingredients } do
      local total = 0
      for _, row in ipairs(rows) do
        total = total + row.share
      end
      assert.near(1, total, 1e-9)
    end
    assert.matches("square", tostring(profile))
  end)

  it("names a dot in place of a colon", function()
    local profile = jo.profile(os.time)
    mistake("with a colon", profile.table, "ops")
    mistake("with a colon", profile.display)
  end)

  it("changes no result", function()
    local _, run = jo.profile(toy.train, { steps = 2 })
    assert.same(toy.train({ steps = 2 }).history, run.history)
  end)

  it("stops when the work fails, and refuses to nest", function()
    assert.error_matches(function()
      jo.profile(jo.profile, print)
    end, "being taken already")
    assert.is_nil(by_name(jo.profile(os.time).ops).product)
  end)
end)

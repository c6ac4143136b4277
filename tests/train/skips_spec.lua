-- Updates whose loss or gradient is not finite.
local jo = require("jostle")
local mistake = require("tests.support.mistakes")
local toy = require("tests.support.toy")
local warnings = require("tests.support.warnings")

local nll = jo.loss.nll()

local function nothing(step)
  return step.decoder_states:sum() * 0
end

-- Each gives a loss from one that is zero with a zero gradient.
local FAULTS = {
  ["odd.bad"] = function(zero)
    return zero + math.huge -- The gradient stays finite.
  end,
  ["the gradient of odd.bad"] = function(zero)
    return zero:sqrt() -- The loss stays finite.
  end,
}

local function odd(fault, from, to, weight)
  return jo.ingredient {
    name = "odd",
    terms = { fine = { 1 }, bad = { weight or 1 } },
    loss = function(step)
      local faulty, zero = step.update >= from and step.update <= to, nothing(step)
      return { fine = nothing(step), bad = faulty and fault(zero) or zero }, { aside = 0 / 0 }
    end,
  }
end

local function state_of(run)
  local moments = {}
  for name, values in pairs(run.optimizer.state) do
    moments[name] = values:totable()
  end
  return { toy.weights(run.model), moments, run.optimizer.updates }
end

describe("an update that is not finite", function()
  for cause, fault in pairs(FAULTS) do
    for _, kind in ipairs { "adam", "adafactor" } do
      it(("changes nothing under %s, and names %s"):format(kind, cause), function()
        local function train(steps)
          local recipe = { nll, jo.bliss(), odd(fault, 2, 2) }
          return toy.train {
            recipe = recipe,
            optimizer = jo.optim[kind](),
            steps = steps,
            accumulate = 2,
          }
        end
        local said, run = warnings(train, 2)
        assert.equal(("warning: skipped update 2: %s is not finite"):format(cause), said[1])
        assert.same(state_of(train(1)), state_of(run))
        assert.same(state_of(train(3)), state_of(run:continue { steps = 1 }))
        assert.same({ true, nil }, { run.history[2].skipped, run.history[3].skipped })
      end)
    end
  end

  it("is one whose only loss is a constant, but not one whose faulty term has no weight", function()
    local function constant()
      return jo.tensor(0 / 0)
    end
    local run = toy.train { recipe = { name = "constant", loss = constant }, steps = 1 }
    assert.is_true(run.history[1].skipped)
    run = toy.train { recipe = { nll, odd(FAULTS["odd.bad"], 1, 1, 0) }, steps = 1 }
    assert.is_nil(run.history[1].skipped)
  end)

  it("stops the run when it is the tenth in a row, with the last good weights saved", function()
    toy.in_folder(function(dir)
      local given = { dir = dir, recipe = { nll, odd(FAULTS["odd.bad"], 3, 99) }, steps = 50 }
      mistake("after 10 skipped updates in a row.*: odd.bad is not finite", toy.train, given)
      assert.equal(12, jo.last_run.step)
      assert.same(toy.weights(toy.train({ steps = 2 }).model), toy.weights(jo.load(dir)))
    end)
  end)
end)

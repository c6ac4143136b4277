local jo = require("jostle")
local mistake = require("tests.support.mistakes")

local options = jo.options

describe("an options table", function()
  local SPEC = {
    tau = options.positive(0.1),
    eta = options.integer(3, 0, 5),
    smooth = options.boolean(true),
    batch_tokens = options.list(options.string()),
  }

  it("takes defaults for what is left out, and keeps false", function()
    assert.same(
      { tau = 0.1, eta = 0, smooth = false },
      options.read("f", { eta = 0, smooth = false }, SPEC)
    )
  end)

  it("refuses an unknown key with the nearest known one, or else all of them", function()
    mistake('f: unknown option "tua"; did you mean "tau"', options.read, "f", { tua = 1 }, SPEC)
    mistake('did you mean "batch_tokens"', options.read, "f", { Batch = 1 }, SPEC)
    mistake("choose from batch_tokens, eta, smooth, tau", options.read, "f", { colour = 1 }, SPEC)
  end)

  it("refuses a wrong value with what was expected", function()
    mistake("tau must be a positive number, not nan", options.read, "f", { tau = 0 / 0 }, SPEC)
    mistake("whole number from 0 to 5, not 1.5", options.read, "f", { eta = 1.5 }, SPEC)
    mistake("must be a list", options.read, "f", { batch_tokens = { "a", nil, "b" } }, SPEC)
    mistake("whose item 2 is 4$", options.read, "f", { batch_tokens = { "a", 4 } }, SPEC)
    mistake('with the key "a"$', options.read, "f", { batch_tokens = { a = "b" } }, SPEC)
    mistake("expected a table of options, not 3", options.read, "f", 3, SPEC)
  end)
end)

local jo = require("jostle")
local numbers = require("tests.support.numbers")
local open = require("tests.support.open_model")
local toy = require("tests.support.toy")

local DATA = open.DATA

describe("LoRA", function()
  it("starts as the model was, and merges, loads and exports as it ends", function()
    toy.in_folder(function(path)
      local pieces = jo.tokenizer.train(toy.corpus(200), { vocab_size = 40, algorithm = "unigram" })
      local model = toy.model { preset = "t5-small", tokenizer = pieces }
      local before, own = model:score(DATA), toy.weights(model)
      local lora = jo.lora { rank = 2, modules = { "*.qkv", "*.in" } }
      assert.same(before, model:attach(lora):score(DATA))
      open.tuned { model = model, recipe = { jo.loss.nll {}, lora }, precision = "bf16" }
      local after, weights, name =
        model:score(DATA), toy.weights(model), "encoder.1.feed_forward.in"
      assert.not_same(before, after)
      assert.same(own[name .. ".weight"], weights[name .. ".weight"])
      assert.is_nil(weights["encoder.1.feed_forward.out.up"])
      open.assert_decodes_as_it_scores(model)
      model:save(path .. "/saved")
      assert.same(after, jo.load(path .. "/saved"):score(DATA))
      model:export(path .. "/exported")
      numbers.close(after, jo.load(path .. "/exported"):score(DATA), 1e-5)
      numbers.close(after, model:merge():score(DATA), 1e-5)
      assert.equal(#jo.options.sorted_keys(own), #model:parameters())
      local up, down = weights[name .. ".up"][1], weights[name .. ".down"]
      local wanted = own[name .. ".weight"][1][1] + 8 * (up[1] * down[1][1] + up[2] * down[2][1])
      assert.near(wanted, model.weights[name .. ".weight"]:totable()[1][1], 1e-6)
    end)
  end)

  it("has nearly the gradients of fp32 in bf16", function()
    local model = toy.model():attach(jo.lora {})
    for _, parameter in ipairs(model:parameters()) do
      if parameter.name:find("up$") then
        parameter.tensor:assign(jo.randn(parameter.tensor:shape()) / 9)
      end
    end
    local exact = open.gradients(model)
    model.precision = "bf16"
    for name, values in pairs(open.gradients(model)) do
      local wanted = jo.tensor(exact[name])
      assert.is_true((jo.tensor(values) - wanted):norm():item() < 0.15 * wanted:norm():item(), name)
    end
  end)
end)

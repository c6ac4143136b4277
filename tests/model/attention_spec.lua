local jo = require("jostle")
local mistake = require("tests.support.mistakes")
local numbers = require("tests.support.numbers")
local render = require("tests.support.page")
local toy = require("tests.support.toy")

local SOURCE, TARGET = "rot hund sieht haus", "red dog"

local function map(list, change)
  local changed = {}
  for i, item in ipairs(list) do
    changed[i] = change(item, i)
  end
  return changed
end

local function sum(count, term)
  local total = 0
  for i = 1, count do
    total = total + term(i)
  end
  return total
end

-- A pre-norm Transformer from its definition, in doubles. Gives its maps by kind and layer.
local function reference(model, source, inputs)
  local weights, width, heads = toy.weights(model), model.width, model.config.heads
  local size, maps = width / heads, { encoder = {}, decoder = {}, cross = {} }
  local function linear(rows, name)
    return map(rows, function(row)
      return map(weights[name .. ".weight"], function(line, out)
        return weights[name .. ".bias"][out]
          + sum(#row, function(k)
            return line[k] * row[k]
          end)
      end)
    end)
  end
  local function norm(rows, name)
    return map(rows, function(row)
      local mean = sum(width, function(k)
        return row[k]
      end) / width
      local variance = sum(width, function(k)
        return (row[k] - mean) ^ 2
      end) / width
      return map(row, function(value, k)
        local gain, shift = weights[name .. ".norm.gain"][k], weights[name .. ".norm.shift"][k]
        return gain * (value - mean) / math.sqrt(variance + 1e-5) + shift
      end)
    end)
  end
  local function attend(kind, queries, keys, start)
    local found, mixed = {}, map(queries, function()
      return {}
    end)
    for head = 1, heads do
      local first = (head - 1) * size
      found[head] = map(queries, function(query, i)
        local row = map(keys, function(key, j)
          local dot = sum(size, function(k)
            return query[first + k] * key[start + first + k]
          end)
          return kind == "decoder" and j > i and 0 or math.exp(dot / math.sqrt(size))
        end)
        local total = sum(#row, function(j)
          return row[j]
        end)
        for k = first + 1, first + size do
          mixed[i][k] = sum(#row, function(j)
            return row[j] / total * keys[j][start + width + k]
          end)
        end
        return map(row, function(value)
          return value / total
        end)
      end)
    end
    table.insert(maps[kind], found)
    return mixed
  end
  local function stack(side, ids, memory)
    local x = model:position(model:lookup(ids), { 0, #ids }):totable()
    local function sublayer(name, mix)
      local branch = linear(mix(norm(x, name), name), name .. ".out")
      x = map(x, function(row, i)
        return map(row, function(value, k)
          return value + branch[i][k]
        end)
      end)
    end
    for layer = 1, 2 do
      local prefix = ("%s.%d."):format(side, layer)
      sublayer(prefix .. "self_attention", function(rows, name)
        local projected = linear(rows, name .. ".qkv")
        return attend(side, projected, projected, width)
      end)
      if memory then
        sublayer(prefix .. "cross_attention", function(rows, name)
          return attend(
            "cross",
            linear(rows, name .. ".query"),
            linear(memory, name .. ".key_value"),
            0
          )
        end)
      end
      sublayer(prefix .. "feed_forward", function(rows, name)
        return map(linear(rows, name .. ".in"), function(row)
          return map(row, function(value)
            return math.max(value, 0)
          end)
        end)
      end)
    end
    return norm(x, side)
  end
  stack("decoder", inputs, stack("encoder", source))
  return maps
end

describe("model:attention", function()
  local model = toy.model { layers = 2 }
  for name, weight in pairs(model.weights) do
    weight:assign(weight + jo.rng(1):fork(name):normal(weight:shape()) * 0.3) -- far from uniform
  end
  local maps = model:attention(SOURCE, TARGET)

  it("matches the definition in every layer and head", function()
    local batch = model:batch(jo.data.pairs { { SOURCE, TARGET } })
    for kind, wanted in pairs(reference(model, batch.source.ids, batch.target.inputs)) do
      numbers.close(wanted, maps[kind], 1e-5, kind)
    end
    assert.same({ 2, 2, 3, 5 }, maps.cross:shape())
    assert.same({ "▁red", "▁dog", "</s>" }, maps.target)
    assert.same({ "<s>", "▁red", "▁dog" }, maps.inputs)
    assert.is_false(maps.cross:on_tape())
  end)

  it("adds T5's bias by distance", function()
    local t5 = toy.model { preset = "t5-small", position_buckets = 8, position_reach = 6 }
    t5.weights["encoder.1.self_attention.qkv.weight"]:assign(jo.zeros(48, 16))
    local bias = t5.weights["encoder.position_bias"]:totable()
    -- Keys behind the query have the first four buckets, and those ahead the last four.
    local row = jo.tensor({ bias[2][2], bias[1][2], bias[6][2] }):softmax()
    numbers.close(row, t5:attention("rot hund", "red").encoder:totable()[1][2][2])
  end)

  it("reads the prefix, and the model's own output if there is no target", function()
    local prefixed = model:attention("sieht haus", TARGET, { prefix = "rot hund" })
    numbers.close(maps.cross, prefixed.cross)
    local ids = model:generate(SOURCE, { n = 1 })[1].ids
    assert.equal(#ids + 1, #model:attention(SOURCE).target)
    assert.same({ "</s>" }, model:attention("").source)
  end)

  it("names the cause of each mistake", function()
    mistake("the source must be a string", model.attention, model, { SOURCE })
    mistake("source is past the limit of 1024 tokens", model.attention, model, ("rot "):rep(1100))
  end)

  describe("as a plot", function()
    local function cells(page)
      local found = {}
      for _, call in ipairs(page.rectangle) do
        local square = call[2].fill and call[1].width == call[1].height and call[1].width < 100
        found[#found + 1] = square and call or nil
      end
      return found
    end

    it("shades each cell by its probability, between its tokens", function()
      local page, wanted = render(jo.plot.attention(maps, { max = 1 })), maps.cross:totable()[2]
      local drawn, shades = cells(page), {}
      assert.equal(15, #drawn)
      for n, call in ipairs(drawn) do
        local i, j = math.ceil(n / 5), (n - 1) % 5 + 1
        shades[n] = { mean = (wanted[1][i][j] + wanted[2][i][j]) / 2, red = call[2].fill / 0x10000 }
      end
      table.sort(shades, function(a, b)
        return a.mean < b.mean
      end)
      for n = 2, #shades do
        assert.is_true(shades[n].red <= shades[n - 1].red)
      end
      local two =
        { source = { "a", "b" }, target = { "c" }, cross = jo.tensor { { { { 0, 0.5 } } } } }
      local ends = cells(render(jo.plot.attention(two)))
      assert.same({ 0xffffff, 0x05244a }, { ends[1][2].fill, ends[2][2].fill })
      assert.is_true(shades[15].red < shades[1].red)
      local box = drawn[8][1]
      assert.near(box.x + box.width / 2, page:place("sieht"), 0.5)
      assert.near(box.y + box.height / 2, select(2, page:place("dog")), 0.5)
      assert.same({ "layer 2, mean of 2 heads" }, page:texts("layer"))
    end)

    it("has a panel for each chosen layer and head, and one scale", function()
      local given = { kind = "decoder", layer = { -2 }, head = "all" }
      local page = render(jo.plot.attention(maps, given))
      assert.same({ "layer 1, head 1", "layer 1, head 2" }, page:texts("layer"))
      assert.same({ 18, 1 }, { #cells(page), #page:texts("Attention") })
    end)

    it("names the cause of each mistake", function()
      mistake("there is no layer 3; the model has 2", jo.plot.attention, maps, { layer = 3 })
      mistake("what model:attention gives", jo.plot.attention, model)
      local broken = jo.options.merge(maps, { cross = maps.cross * 0 / 0 })
      mistake("the values are NaN", jo.plot.attention, broken)
      broken.source = { "one" }
      mistake("must be %[layers, heads, 3, 1%]", jo.plot.attention, broken)
    end)
  end)
end)

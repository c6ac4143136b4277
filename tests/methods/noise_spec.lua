-- Each distribution is worked out here from the method's definition.
local distribution = require("tests.support.distribution")
local jo = require("jostle")
local toy = require("tests.support.toy")

-- The chance of each pattern, such as "0110", when each place is 1 with probability p.
local function patterns(length, p)
  local chances = { [""] = 1 }
  for _ = 1, length do
    local longer = {}
    for pattern, chance in pairs(chances) do
      longer[pattern .. "0"], longer[pattern .. "1"] = chance * (1 - p), chance * p
    end
    chances = longer
  end
  return chances
end

local function pattern_of(length, holds)
  local digits = {}
  for slot = 1, length do
    digits[slot] = holds(slot) and 1 or 0
  end
  return table.concat(digits)
end

describe("word dropout", function()
  it("deletes tokens independently, and keeps a random one if all would go", function()
    local want = patterns(3, 0.6)
    for _, survivor in ipairs { "011", "101", "110" } do
      want[survivor] = want[survivor] + want["111"] / 3
    end
    want["111"] = nil
    local method = jo.perturb.word_dropout { rate = 0.6 }
    local counts = distribution.perturbed(method, 3, function(source, start, _, i)
      local kept = table.concat(source.origin, "", start + 1, source.offsets[i + 1])
      return pattern_of(3, function(slot)
        return not kept:find(slot)
      end)
    end)
    distribution.matches(want, counts)
  end)
end)

describe("blank", function()
  it("turns tokens into the unknown one independently", function()
    local counts = distribution.perturbed(
      jo.perturb.blank { rate = 0.3 },
      3,
      function(source, start)
        return pattern_of(3, function(slot)
          return source.ids[start + slot] == source.tokenizer.unk
        end)
      end
    )
    distribution.matches(patterns(3, 0.3), counts)
  end)
end)

describe("local shuffle", function()
  -- Each key i + 3u lies in one of three unit cells, and keys in one cell are in any order alike.
  local function chance_of(order, n, cell, tied)
    if n > #order then return 1 end
    local token, total = tonumber(order:sub(n, n)), 0
    for own = math.max(cell, token), token + 2 do
      local together = own == cell and tied + 1 or 1
      total = total + chance_of(order, n + 1, own, together) / 3 / together
    end
    return total
  end

  it("orders tokens as sorting by i + 3u does", function()
    local want, total = {}, 0
    for number = 1234, 4321 do
      local order = tostring(number)
      local chance = order:find("^[1-4]+$")
        and not order:find("(.).*%1")
        and chance_of(order, 1, 0, 0)
      if chance and chance > 0 then
        want[order], total = chance, total + chance
      end
    end
    assert.near(1, total, 1e-12)
    local counts = distribution.perturbed(jo.perturb.local_shuffle(), 4, function(source, start)
      return table.concat(source.origin, "", start + 1, start + 4)
    end)
    distribution.matches(want, counts)
  end)
end)

describe("SwitchOut", function()
  local function switched(side, i)
    local start = side.offsets[i]
    return pattern_of(3, function(slot)
      return side.ids[start + slot] ~= side.clean[start + slot]
    end)
  end

  it("draws n, then switches each token with chance n / L, on each side independently", function()
    local one_side, both, normaliser = {}, {}, 0
    for n = 0, 3 do
      normaliser = normaliser + math.exp(-0.5 * n)
      for pattern, chance in pairs(patterns(3, n / 3)) do
        one_side[pattern] = (one_side[pattern] or 0) + chance * math.exp(-0.5 * n)
      end
    end
    for source, p in pairs(one_side) do
      for target, q in pairs(one_side) do
        both[source .. target] = p * q / normaliser ^ 2
      end
    end
    local method = jo.perturb.switchout { tau = 0.5 }
    local counts = distribution.perturbed(method, 3, function(source, _, batch, i)
      return switched(source, i) .. switched(batch.target, i)
    end)
    distribution.matches(both, counts)
  end)

  it(
    "draws any other ordinary token alike, as both input and label, on the side asked for",
    function()
      local model, counts, want = toy.model(), {}, {}
      local batch = model:batch(toy.corpus(1500):map(function()
        return "rot", "red red"
      end))
      jo.perturb.switchout({ tau = 0.01, side = "target" }).perturb(batch, jo.rng(1))
      local target, red = batch.target, model.tokenizer:encode("red")[1]
      for row, id in ipairs(target.ids) do
        if target.replaced[row] then
          counts[id] = (counts[id] or 0) + 1
          assert(target.inputs[row + 1] == id and target.labels[1].ids[row] == id)
        end
      end
      for id = 4, model.tokenizer:size() - 1 do
        want[id] = id ~= red and 1 / (model.tokenizer:size() - 5) or nil
      end
      distribution.matches(want, counts)
      assert.equal(0, (batch.source:changes()))
    end
  )
end)

describe("noise on tokens", function()
  for name, given in pairs {
    word_dropout = { rate = 0.9 },
    blank = { rate = 0.9 },
    local_shuffle = { k = 9 },
    switchout = { tau = 0.01, side = "source" },
  } do
    it(
      "by " .. name .. " spares the prefix, the end and empty sources, and logs its share",
      function()
        local model = toy.model()
        model.prefix = "haus baum"
        local long = ("rot blau "):rep(8)
        local batch = model:batch(jo.data.pairs { { "", "red" }, { long, "red" }, { long, "dog" } })
        local logged = jo.perturb[name](given).perturb(batch, jo.rng(1))
        local frame = batch.source:sentence(1)
        assert.equal(3, #frame)
        for i = 2, 3 do
          local ids = batch.source:sentence(i)
          assert.same(frame, { ids[1], ids[2], ids[#ids] })
        end
        assert.is_true(batch.source:changes() > 0)
        assert.same({ batch.source:changes() }, logged.share or logged.source_share)
        assert.same(batch.target.clean, batch.target.ids)
      end
    )
  end
end)

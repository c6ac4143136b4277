local jo = require("jostle")
local lengths = require("tests.support.lengths")

local SIZE, CLOSE = 1500, 8

local function audit_of(sources, targets)
  local items = {}
  for i = 1, math.min(#sources, #targets) do
    items[i] = { sources[i], targets[i] }
  end
  return jo.data.pairs(items):audit()
end

local function expect(audit, wanted)
  assert.equal(#wanted, #audit.shifts)
  for i, shift in ipairs(audit.shifts) do
    assert.equal(wanted[i][1], shift.offset)
    assert.near(wanted[i][2], shift.first, CLOSE)
    assert.near(wanted[i][3], shift.last, CLOSE)
    assert.is_true(shift.correlation > 0.7 and shift.paired_correlation < 0.3)
  end
end

describe("looking for lines out of step", function()
  for _, line in ipairs { 1, 333, SIZE - 80 } do
    it("finds a line that either side lost at " .. line, function()
      local sources, targets = lengths(SIZE, line)
      table.remove(targets, line)
      expect(audit_of(sources, targets), { { -1, line, SIZE } })
      expect(audit_of(targets, sources), { { 1, line, SIZE } })
    end)
  end

  it("finds where a stretch ends, and drops only that", function()
    local sources, targets = lengths(SIZE)
    table.remove(targets, 500)
    table.remove(sources, 620)
    local audit = audit_of(sources, targets)
    expect(audit, { { -1, 500, 620 } })
    assert.near(120, audit:count(), CLOSE)
    assert.same({}, audit:drop():audit().shifts)
    assert.matches("1 line earlier", tostring(audit))
  end)

  it("follows slips that add up, a long one among them", function()
    local sources, targets = lengths(SIZE)
    for _ = 1, 60 do
      table.insert(targets, 900, "An inserted line.")
    end
    table.insert(targets, 300, "")
    expect(audit_of(sources, targets), { { 1, 300, 900 }, { 61, 900, SIZE } })
  end)

  it(
    "finds none in pairs that are in step, sorted, unrelated, or alike but for odd ones",
    function()
      local sources, targets = lengths(6000)
      local _, others = lengths(6000, 2)
      expect(audit_of(sources, targets), {})
      expect(audit_of(sources, others), {})
      table.sort(sources, function(a, b)
        return #a < #b
      end)
      table.sort(others, function(a, b)
        return #a < #b
      end)
      expect(audit_of(sources, others), {})
      for i = 1, #sources do
        sources[i], others[i] = i % 97 == 0 and "a" or "abc", i % 97 == 1 and "x" or "xyz"
      end
      expect(audit_of(sources, others), {})
    end
  )
end)

local ffi = require("ffi")
local k = require("tests.kernels.harness")

local TEMPERATURE = 0.75

-- Few distinct values, so that ties are common.
local function logits(count, levels)
  return k.values(count, function()
    return 70 + math.floor(k.uniform() * levels) * 8 / levels
  end)
end

-- Every allowed token of a row, best first.
local function ranking(x, row, classes, case)
  local scaled = k.values(classes, function(j)
    return x[row * classes + j] / TEMPERATURE
  end)
  local p, log_sum = k.softmax(scaled, 0, classes)
  local banned, tokens, forced = {}, {}, case.forced and case.forced[row + 1] or -1
  for _, id in ipairs(case.bans and case.bans[row + 1] or {}) do
    banned[id] = true
  end
  for id = 0, classes - 1 do
    if id == forced or (forced < 0 and not banned[id]) then
      tokens[#tokens + 1] = { id = id, p = p[id], logp = scaled[id] - log_sum }
    end
  end
  table.sort(tokens, function(a, b)
    return a.p > b.p or (a.p == b.p and a.id < b.id)
  end)
  return tokens
end

local function mass(tokens)
  local total = 0
  for _, token in ipairs(tokens) do
    total = total + token.p
  end
  return total
end

-- The best tokens up to the first for which `enough(count, mass)` holds, and its ties.
local function leading(tokens, enough)
  local kept, total = {}, 0
  for i, token in ipairs(tokens) do
    if i > 1 and enough(i - 1, total) and token.p < kept[i - 1].p then break end
    kept[i], total = token, total + token.p
  end
  return kept
end

local function draw(tokens, key, case)
  tokens = leading(tokens, function(count)
    return case.top_k and count >= case.top_k
  end)
  local wanted = case.top_p and case.top_p * mass(tokens)
  tokens = leading(tokens, function(_, total)
    return wanted and total >= wanted
  end)
  -- The Gumbel-max trick.
  local best, most = nil, -math.huge
  for _, token in ipairs(tokens) do
    local score = token.logp - math.log(-math.log(1 - (k.bits(key, token.id) + 0.5) / 2 ^ 32))
    if score > most then
      best, most = token, score
    end
  end
  return best
end

local function keys(count)
  return k.values(count, function()
    return math.floor(k.uniform() * 2 ^ 52)
  end)
end

local function run(x, rows, classes, case)
  local count, lengths, banned = case.count or 1, {}, {}
  for row = 1, rows do
    lengths[row] = 0
    for _, id in ipairs(case.bans and case.bans[row] or {}) do
      lengths[row], banned[#banned + 1] = lengths[row] + 1, id
    end
  end
  local ids, logps = k.output(rows * count, "int32"), k.variable(k.values(rows * count, 1))
  k.run(
    "choose",
    ffi.new("jo_choice_args", {
      rows = rows,
      classes = classes,
      logits = k.variable(x).at,
      temperature = TEMPERATURE,
      bans = (k.segments(lengths)),
      banned = k.input(k.list(banned), "int32"),
      forced = k.input(case.forced and k.list(case.forced), "int32"),
      count = count,
      keys = k.input(case.keys, "uint64"),
      top_k = case.top_k,
      top_p = case.top_p or 1,
      ids = ids.at,
      logps = logps.at,
    })
  )
  return ids, logps
end

local function check(x, rows, classes, case)
  local ids, logps = run(x, rows, classes, case)
  local want_ids, want_logps, count = { n = ids.n }, { n = ids.n }, case.count or 1
  for row = 0, rows - 1 do
    local tokens = ranking(x, row, classes, case)
    if case.keys then tokens = { draw(tokens, case.keys[row], case) } end
    for i = 0, count - 1 do
      local token = tokens[i + 1] or { id = -1, logp = -math.huge }
      want_ids[row * count + i], want_logps[row * count + i] = token.id, token.logp
    end
  end
  k.expect(ids, want_ids)
  k.expect(logps, want_logps, 5e-6)
  k.release()
end

local LIMITS = { bans = { { 2, 0, 2 }, { 4, 3, 2, 1, 0 }, { 1 }, {} }, forced = { -1, -1, 1, 4 } }

k.describe("choose", function()
  for _, classes in ipairs { 1, 9, 65, 2100 } do
    it(("lists the best of %d classes"):format(classes), function()
      for _, count in ipairs { 1, math.min(classes, 10), classes } do
        check(logits(5 * classes, 512), 5, classes, { count = count })
      end
      check(logits(0, 1), 0, classes, {})
    end)
  end

  it("obeys bans and forced tokens", function()
    for _, classes in ipairs { 5, 70 } do
      local x = logits(4 * classes, 4)
      x[2], x[3] = 80, -math.huge
      check(x, 4, classes, { count = classes, bans = LIMITS.bans, forced = LIMITS.forced })
      check(
        x,
        4,
        classes,
        { bans = LIMITS.bans, forced = LIMITS.forced, keys = keys(4), top_k = 2 }
      )
    end
  end)

  for _, case in ipairs {
    {},
    { top_k = 1 },
    { top_k = 6 },
    { top_k = 999 },
    { top_p = 0.625 },
    { top_p = 2 ^ -20 },
    { top_k = 20, top_p = 0.875 },
  } do
    it(("draws with top_k %s and top_p %s"):format(case.top_k, case.top_p), function()
      check(
        logits(120 * 75, 32),
        120,
        75,
        { keys = keys(120), top_k = case.top_k, top_p = case.top_p }
      )
    end)
  end

  it("draws from long rows", function()
    check(logits(4 * 1100, 64), 4, 1100, { keys = keys(4), top_k = 300, top_p = 0.875 })
  end)

  it("gives valid ids and NaN for a row with NaN", function()
    for _, case in ipairs { { count = 3 }, { keys = keys(2), top_p = 0.5 } } do
      local x = k.values(40, function(i)
        return (i == 7 or i >= 20) and k.NAN or i
      end)
      local ids, logps = run(x, 2, 20, case)
      k.expect(logps, k.values(logps.n, k.NAN))
      k.expect(ids, k.values(ids.n, 9.5), 9.5)
    end
  end)
end)

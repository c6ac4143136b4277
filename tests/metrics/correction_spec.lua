local fails = require("tests.support.fails")
local jo = require("jostle")
local metrics = jo.metrics

local function edit(first, last, ...)
  return { first = first, last = last, corrections = { ... } }
end

-- Each sentence is { source, annotator, ... }.
local function gold(...)
  local items = {}
  for i, sentence in ipairs { ... } do
    local edits = { source = sentence[1], annotators = { unpack(sentence, 2) } }
    items[i] = { sentence[1], "", edits = edits }
  end
  return jo.data.pairs(items)
end

local function counts(hypothesis, sentence, given)
  return metrics.m2({ hypothesis }, gold(sentence), given).statistics[1]
end

-- The steps of every cheapest alignment, as steps["i j"]["i' j'"], found by trying all alignments.
local function cheapest_steps(source, hypothesis)
  local steps = {}
  for replacing = 1, 2 do
    local least, paths = math.huge, {}
    local function walk(i, j, cost, path)
      if i > #source or j > #hypothesis or cost > least then return end
      path = { i, j, path }
      if i == #source and j == #hypothesis then
        least, paths = cost, cost < least and {} or paths
        paths[#paths + 1] = path
      end
      walk(i + 1, j + 1, cost + (source[i + 1] == hypothesis[j + 1] and 0 or replacing), path)
      walk(i + 1, j, cost + 1, path)
      walk(i, j + 1, cost + 1, path)
    end
    walk(0, 0, 0, nil)
    for _, path in ipairs(paths) do
      while path[3] do
        local from = path[3][1] .. " " .. path[3][2]
        steps[from] = steps[from] or {}
        steps[from][path[1] .. " " .. path[2]], path = path, path[3]
      end
    end
  end
  return steps
end

-- Tries every way to cut those alignments into edits. Gives the correct and the proposed ones.
local function by_search(source, hypothesis, edits, max_unchanged)
  local steps, best = cheapest_steps(source, hypothesis), { cost = math.huge }
  local function between(i, j, next_edit, correct, length, wrong)
    local cost = -10000 * correct + 100 * length + wrong
    if i == #source and j == #hypothesis and cost < best.cost then
      best = { correct, correct + wrong, cost = cost }
    end
    local function inside(row, column, taken, kept)
      local old, new =
        table.concat(source, " ", i + 1, row), table.concat(hypothesis, " ", j + 1, column)
      if taken == 1 and kept == 1 then
        between(row, column, next_edit, correct, length + 1, wrong)
      end
      if kept > max_unchanged then return end
      if taken > kept then between(row, column, next_edit, correct, length + taken, wrong + 1) end
      for n = next_edit, old ~= new and #edits or 0 do
        if edits[n].first == i + 1 and edits[n].last == row and edits[n].corrections[1] == new then
          between(row, column, n + 1, correct + 1, length, wrong)
        end
      end
      for _, to in pairs(steps[row .. " " .. column] or {}) do
        local keeps = to[1] > row and to[2] > column and source[to[1]] == hypothesis[to[2]]
        inside(to[1], to[2], taken + 1, kept + (keeps and 1 or 0))
      end
    end
    inside(i, j, 0, 0)
  end
  between(0, 0, 1, 0, 0, 0)
  return best[1], best[2]
end

describe("m2", function()
  local SENTENCE = { "she have a apple today", { edit(2, 2, "has", "had"), edit(3, 3, "an") } }

  it("counts correct, proposed and gold edits, with any of an edit's alternatives", function()
    assert.same({ 2, 2, 2 }, counts("she had an apple today", SENTENCE))
    assert.same({ 0, 0, 2 }, counts("she have a apple today", SENTENCE))
    local result = metrics.m2({ "She has a apple now ." }, gold(SENTENCE))
    assert.equal(
      "M2 F0.5 35.71 (precision 33.33, recall 50.00, 1 of 3 edits correct, 2 gold)",
      tostring(result)
    )
  end)

  it("merges edits across at most two unchanged words", function()
    local sentence = { "a b c d e", { edit(1, 4, "x b c y") } }
    assert.same({ 1, 1, 1 }, counts("x b c y e", sentence))
    assert.same({ 0, 2, 1 }, counts("x b c y e", sentence, { max_unchanged = 1 }))
    assert.same({ 0, 2, 1 }, counts("x b c d y", { "a b c d e", { edit(1, 5, "x b c d y") } }))
  end)

  it("credits an insertion once", function()
    assert.same({ 1, 2, 1 }, counts("a the the b", { "a b", { edit(2, 1, "the") } }))
  end)

  it("reads an empty hypothesis as one deletion, and no edits as right", function()
    assert.same({ 0, 1, 2 }, counts("", SENTENCE))
    assert.equal(100, metrics.m2({ "a b" }, gold { "a b", {} }).score)
  end)

  it("chooses the annotator who gives the best score so far", function()
    local many = { edit(1, 1, "x"), edit(5, 5, "y") }
    for place = 6, 12 do
      many[#many + 1] = edit(place, place, "z")
    end
    local sentence = { "a b c d e f g h i j k l", { edit(1, 1, "x") }, many }
    local hypothesis = "x b c d y f g h i j k l"
    assert.same({ 2, 2, 9 }, counts(hypothesis, sentence))
    local data = gold(SENTENCE, sentence)
    local outputs = { "she has an apple today", hypothesis }
    assert.same({ 1, 2, 1 }, metrics.m2(outputs, data).statistics[2])
    assert.near(100 * 2.5 / 4.25, metrics.sentences("m2", outputs, data)[2], 1e-9)
  end)

  it("finds what a search of every reading finds", function()
    local rng, credited = jo.rng(1), 0
    local function draw(longest)
      local list = {}
      for i = 1, rng:integer(0, longest) do
        list[i] = rng:choose { "a", "b", "c" }
      end
      return list
    end
    for _ = 1, 250 do
      local source, hypothesis, edits, first = draw(4), draw(4), {}, rng:integer(2)
      while first <= #source + 1 and #edits < 3 do
        local last = math.min(#source, first + rng:integer(-1, 1))
        edits[#edits + 1] = edit(first, last, table.concat(draw(2), " "))
        first = last + rng:integer(2)
      end
      local given = { max_unchanged = rng:integer(0, 2) }
      local correct, proposed = by_search(source, hypothesis, edits, given.max_unchanged)
      local got = counts(table.concat(hypothesis, " "), { table.concat(source, " "), edits }, given)
      assert.same({ correct, proposed, #edits }, got)
      credited = credited + correct
    end
    assert.is_true(credited > 40)
  end)

  it("takes a long repeat, and refuses one past its limit", function()
    local sentence = { ("the cat sat "):rep(20), { edit(2, 2, "the") } }
    assert.equal(1, counts(("the "):rep(5000), sentence)[1])
    fails(
      "hypotheses[1]: aligning 5000 words with 4000",
      counts,
      ("a "):rep(5000),
      { ("b "):rep(4000), {} }
    )
  end)

  it("refuses references without gold edits, and edits outside their source", function()
    fails("M2 needs a corpus from jo.data.m2", metrics.m2, { "a" }, { "a" })
    fails(
      "not as jo.data.m2 makes it",
      metrics.m2,
      { "a" },
      jo.data.pairs { { "a", "a", edits = 1 } }
    )
    fails("outside its source", counts, "a", { "a", { edit(1, 2, "b") } })
  end)
end)

describe("gleu", function()
  local SOURCE, FIRST, SECOND = "a b c d e f x y", "a b c d e f g h", "a b c d e f x h"
  local AGAINST_FIRST = 100 * (4 / 8 * 3 / 7 * 2 / 6 * 1 / 5) ^ 0.25
  local AGAINST_SECOND = 100 * (6 / 8 * 5 / 7 * 4 / 6 * 3 / 5) ^ 0.25

  it("subtracts the source's n-grams that the reference lacks", function()
    assert.near(
      AGAINST_FIRST,
      metrics.gleu({ SOURCE }, jo.data.pairs { { SOURCE, FIRST } }).score,
      1e-9
    )
    assert.near(
      AGAINST_SECOND,
      metrics.gleu({ SOURCE }, { SECOND }, { sources = { SOURCE } }).score,
      1e-9
    )
  end)

  it("averages over draws of one reference", function()
    local references, mean = { { FIRST, SECOND } }, (AGAINST_FIRST + AGAINST_SECOND) / 2
    local function score(seed)
      return metrics.gleu({ SOURCE }, references, { sources = { SOURCE }, seed = seed }).score
    end
    assert.near(mean, score(1), 3) -- The deviation over 500 draws is 0.75.
    assert.equal(score(1), score(1))
    assert.not_equal(score(1), score(2))
    assert.near(
      mean,
      metrics.sentences("gleu", { SOURCE }, references, { sources = { SOURCE } })[1],
      1e-9
    )
  end)

  it("needs a source for each hypothesis", function()
    fails("sentence 1 has no source", metrics.gleu, { "a" }, { "a" })
    fails("1 hypotheses but 2 sources", metrics.gleu, { "a" }, { "a" }, { sources = { "a", "b" } })
  end)
end)

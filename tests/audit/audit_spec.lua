local fails = require("tests.support.fails")
local jo = require("jostle")
local toy = require("tests.support.toy")
local written = require("tests.support.written")

local PAIRS = {
  { "Der Hund rennt.", "The dog runs." },
  { "", "Nothing came in." },
  { "Der Hund rennt.", "The dog runs." },
  { "Der Hund rennt.", "The dog is running." },
  { "Der Köter rennt.", "The dog runs." },
  { "Oslo, 1998", "Oslo, 1998" },
  { "@@", "A long line about two people who wait for a bus in the rain." },
  { "Gr\u{FFFD}ner Tee.", "Green tea." },
  { "Nur Leerraum.", " \t\u{A0}\u{200B}\u{85}\u{3000}" },
  { "", "Nothing came in." },
  { "Der Hund", " rennt.The dog runs." }, -- pair 1, cut elsewhere
  { "Nein.", "No way at all." },
}

describe("an audit", function()
  local data = jo.data.pairs(PAIRS)

  it("finds each kind of pair, by line", function()
    local audit, found = data:audit(), {}
    for _, finding in ipairs(audit.findings) do
      found[finding.kind] = finding.lines
      assert.equal(#finding.lines, finding.count)
    end
    assert.same({
      shifted = {},
      empty = { 2, 9, 10 },
      duplicate = { 3 },
      repeated_source = { 3, 4 },
      repeated_target = { 3, 5 },
      copy = { 6 },
      ratio = { 7 },
      garbled = { 8 },
    }, found)
  end)

  it("judges a ratio against the usual one, in characters", function()
    local items = {}
    for i = 1, 8 do
      items[i] = { ("猫"):rep(5), ("a"):rep(95) }
    end
    items[3][2], items[6][2] = ("a"):rep(20), ("a"):rep(395) -- 1/4 and 4 times, with the 5 added
    local skewed = jo.data.pairs(items)
    assert.near(10, skewed:audit().usual_ratio, 1e-9)
    assert.same({ 3, 6 }, skewed:audit({ max_ratio = 3.9 }):lines("ratio"))
    assert.same({}, skewed:audit({ max_ratio = 4.1 }):lines("ratio"))
  end)

  it("drops what it found, or the kinds that are named, and keeps fields", function()
    local tagged = data:map(function(pair)
      return { pair.source, pair.target, tag = -pair.index }
    end)
    local function tags(corpus)
      local list = {}
      for i = 1, corpus:size() do
        list[i] = -corpus:get(i).fields.tag
      end
      return list
    end
    local audit = tagged:audit { lines = 1 }
    assert.same({ 1, 4, 5, 11, 12 }, tags(audit:drop()))
    assert.same({ 1, 5, 6, 7, 8, 11, 12 }, tags(audit:drop { "empty", "repeated_source" }))
    assert.same({ 3, 4, 5 }, tags(audit:pairs { "repeated_source", "repeated_target" }))
    assert.same({ 7, 3, 0 }, { audit:count(), audit:count("empty"), audit:drop():audit():count() })
    assert.matches("empty +3 +a side is blank +2 and 2 more", tostring(audit))
  end)

  it("finds overlap on both corpora's lines, whichever is the larger", function()
    local test = jo.data.pairs {
      { "Etwas anderes.", "Something else." },
      { "DER KO\u{308}TER\u{A0}rennt .", "the dog runs ." },
      { "Nein.", "No way at all." },
      { "", "Green tea." },
    }
    local want = {
      overlap = { { 12 }, { 3 } },
      near_overlap = { { 5 }, { 2 } },
      source_overlap = { { 12 }, { 3 } },
      near_source_overlap = { { 5 }, { 2 } },
      target_overlap = { { 8, 12 }, { 3, 4 } },
      near_target_overlap = { { 1, 3, 5 }, { 2 } },
    }
    local forward, backward = {}, {}
    for _, finding in ipairs(data:audit({ test = test }).findings) do
      forward[finding.kind] = finding.test and { finding.lines, finding.test_lines }
    end
    for _, finding in ipairs(test:audit({ test = data }).findings) do
      backward[finding.kind] = finding.test and { finding.test_lines, finding.lines }
    end
    assert.same(want, forward)
    assert.same(want, backward)

    local both = data:audit { test = { valid = data:take(1), final = test } }
    assert.same({ 1, 3, 12 }, both:lines("overlap"))
    assert.matches("2 +the pair is in valid +1, 3\n +1 +those of valid +1\n", tostring(both))
  end)

  it("finds the characters that a tokenizer loses, past its first chunk too", function()
    local items, known = {}, { "rot", "red" }
    for i = 1, 65540 do
      items[i] = known
    end
    items[2], items[65539] = { "roț", "red" }, { "rot", "șeț" }
    local audit = jo.data.pairs(items):audit { model = toy.model() }
    assert.same({ 2, 65539 }, audit:lines("unknown"))
    assert.same(
      { { character = "ț", count = 2 }, { character = "ș", count = 1 } },
      audit.characters
    )
    assert.equal(65537, audit:count("duplicate"))
  end)

  it("gives a table's own line numbers, after a shuffle or a map too", function()
    local text = 'Title\nsource,target\n"Zwei\nZeilen.",Two lines.\n\nJa.,Yes.\nJa.,\n'
    local sheet = written(jo.data.csv)(text):shuffle(3):map(function(pair)
      return pair
    end)
    assert.same({ 7 }, sheet:audit():lines("empty"))
  end)

  it("takes no pairs, and shows users' names as text", function()
    local none = jo.data.pairs {}
    local audit = none:audit { test = none, tokenizer = toy.tokenizer() }
    assert.same({ 0, 0 }, { audit:count(), audit:drop():size() })
    assert.matches("None found: shifted, .*unknown, overlap%.", tostring(audit))
    local forms = data:audit({ test = { ["<b>%s\27"] = data } }):display()
    assert.matches("&lt;b&gt;%s", forms["text/html"], 1, true)
    assert.no.matches("\27", forms["text/plain"])
  end)

  it("names the cause of each mistake", function()
    local audit = data:audit()
    fails('did you mean "test"?', data.audit, data, { tests = data })
    fails("corpora by name", data.audit, data, { test = { data } })
    fails("not both", data.audit, data, { model = toy.model(), tokenizer = toy.tokenizer() })
    fails('did you mean "duplicate"?', audit.drop, audit, "duplicates")
    fails('"overlap" was not looked for, since it needs test data', audit.count, audit, "overlap")
    fails("with a colon", audit.drop, "empty")
  end)
end)

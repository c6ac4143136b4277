local fails = require("tests.support.fails")
local jo = require("jostle")
local toy = require("tests.support.toy")

-- Every candidate, nearest first, in doubles.
local function ranked(vector, candidates)
  local order = {}
  for j, other in ipairs(candidates) do
    order[j] = { pair = j, cosine = 0 }
    for d, value in ipairs(other) do
      order[j].cosine = order[j].cosine + value * vector[d]
    end
  end
  table.sort(order, function(a, b)
    return a.cosine > b.cosine
  end)
  return order
end

describe("jo.neighbours", function()
  local model, data
  lazy_setup(function()
    model, data = toy.model(), toy.corpus(30, 1, 6, 8)
  end)

  it("finds what sorting every cosine finds, and counts the ranks", function()
    local embedding, rows = jo.embed(model, data), jo.neighbours(model, data, { k = 5 })
    local vectors = embedding.vectors:totable()
    local targets, first, within, reciprocal = { unpack(vectors, 31) }, 0, 0, 0
    for i, row in ipairs(rows) do
      for rank, want in ipairs(ranked(vectors[i], targets)) do
        local got = row.neighbours[rank]
        assert.equal(rank <= 5 and want.pair or nil, got and got.pair)
        if got then assert.near(want.cosine, got.cosine, 1e-6) end
        if want.pair == i then
          assert.equal(rank, row.rank)
          first, within = first + (rank == 1 and 1 or 0), within + (rank <= 5 and 1 or 0)
          reciprocal = reciprocal + 1 / rank
        end
      end
    end
    assert.same({ 30, first / 30, within / 30 }, { #rows, rows.accuracy, rows.recall })
    assert.near(reciprocal / 30, rows.reciprocal_rank, 1e-12)
    assert.equal(embedding.retrieval, rows.accuracy)
    assert.equal(150, #rows:table().rows)
  end)

  it("gives no credit for identical vectors, and full credit for an identical text", function()
    local pairs = jo.data.pairs { { "rot", "red" }, { "blau", "blue" }, { "haus", "red" } }
    local embedding = jo.embed(model, pairs)
    embedding.vectors = jo.unit(jo.ones(6, 4))
    local rows = jo.neighbours(embedding, { k = 9 })
    assert.same({ 1, 2, 1, 3 }, { rows[1].rank, rows[2].rank, rows[3].rank, #rows[1].neighbours })
    assert.matches("%[red%] +1.000", tostring(rows))
  end)

  it("leaves a sentence out of its own neighbours, and takes queries", function()
    local rows = jo.neighbours(model, data:take(3), { to = "source" })
    assert.same({ 2 }, { #rows[2].neighbours, rows[2].rank, rows.accuracy })
    local asked = jo.neighbours(model, data, { to = "source", queries = { data:get(7).source } })
    assert.equal(7, asked[1].neighbours[1].pair)
    assert.near(1, asked[1].neighbours[1].cosine, 1e-5)
    assert.same({}, jo.neighbours(model, data:take(1), { to = "source" })[1].neighbours)
    assert.equal(4, #jo.neighbours(model, data:take(4), { from = "imposter" }))
  end)

  it("names a mistake", function()
    fails("need perturbed = true", jo.embed, toy.model(), toy.corpus(2), { epsilon = 1 })
    fails("the data is empty", jo.neighbours, model, data:take(0))
    fails("queries need the model", jo.neighbours, jo.embed(model, data), { queries = { "rot" } })
    fails('did you mean "queries"', jo.neighbours, model, data, { querys = {} })
  end)
end)

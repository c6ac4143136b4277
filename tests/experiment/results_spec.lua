-- An experiment's numbers, from variants whose outputs are written here.
local experiment = require("tests.support.experiment")
local files = require("jostle.base.files")
local jo = require("jostle")
local mistake = require("tests.support.mistakes")
local statistics = require("jostle.text.metrics.statistics")
local toy = require("tests.support.toy")

local check, TEST = experiment.in_folder(it), toy.corpus(20, 5)

-- Gets the first right[seed] pairs right, and half as many under noise.
local function getting(name, right)
  return experiment.scripted(name, function(sources, given)
    local outputs, count = TEST:targets(), right[given.seed]
    assert(count, "no such seed")
    for i = (type(sources[1]) == "table" and count / 2 or count) + 1, #outputs do
      outputs[i] = "wrong"
    end
    return outputs
  end)
end

local function exact(outputs, references)
  local scores = {}
  for i, output in ipairs(outputs) do
    scores[i] = output == references[i] and 100 or 0
  end
  return scores
end

local function compare(dir, overrides)
  local variants = {
    getting("base", { 2, 4, 6 }),
    getting("same", { 2, 4, 6 }),
    getting("A & b_c", { 14, 18, 16 }),
    getting("lucky", { 20, 4 }),
  }
  local usual =
    { seeds = { 1, 2, 3 }, variants = variants, test = TEST, metrics = { exact = exact } }
  return (experiment.run(dir, jo.options.merge(usual, overrides)))
end

-- P(|T| > t), by the midpoint rule on the unnormalised density, with x = tan(angle).
local function integrated_tails(t, freedom)
  local function area(from)
    local sum, width = 0, (math.pi / 2 - from) / 2000
    for i = 0.5, 2000 do
      local x = math.tan(from + i * width)
      sum = sum + (1 + x * x / freedom) ^ (-(freedom + 1) / 2) * (1 + x * x) * width
    end
    return sum
  end
  return area(math.atan(t)) / area(0)
end

describe("the paired t-test", function()
  it("has the tails of Student's density, at odd and even degrees of freedom", function()
    local differences, sum, squares = { 1.2 }, 1.2, 1.2 ^ 2
    for count = 2, 9 do
      differences[count] = count % 3 - 0.25 * count
      sum, squares = sum + differences[count], squares + differences[count] ^ 2
      local t = math.abs(sum) / math.sqrt((count * squares - sum ^ 2) / (count - 1))
      assert.near(integrated_tails(t, count - 1), statistics.paired_t_test(differences), 1e-6)
    end
  end)

  it("gives 1 for no difference, and nothing where the seeds say nothing", function()
    assert.equal(1, statistics.paired_t_test { 0, 0 })
    assert.is_nil(statistics.paired_t_test { 2 })
    assert.is_nil(statistics.paired_t_test { 0.1, 0.1, 0.1 })
  end)
end)

describe("an experiment's results", function()
  check("have each variant's mean, deviation and tests against the baseline", function(dir)
    local results = compare(dir)
    local base, same, better, lucky = unpack(results.rows)
    assert.same({ mean = 20, deviation = 10, scores = { 10, 20, 30 } }, base.exact)
    assert.same({ 1, 1 }, { same.exact.p, same.exact.p_seeds })
    assert.near(integrated_tails(60 / (10 / math.sqrt(3)), 2), better.exact.p_seeds, 1e-6)
    assert.near(integrated_tails(1, 1), lucky.exact.p_seeds, 1e-6)

    local text = tostring(results:table { title = "Made up" })
    assert.matches("\nbase +3 +20.00 ± 10.00 *\nsame +3 +20.00 ± 10.00 *\n", text)
    assert.matches("\nA & b_c +3 +80.00 ± 10.00†‡\nlucky +2 +60.00 ± 56.57† *\n", text)
    assert.matches(
      "† Differs from base.*bootstrap over the 20 sentences.*‡.*t%-test.*lucky, seed 3",
      text
    )
    assert.is_nil(tostring(results:table { level = 0.005 }):find("†‡"))
    assert.matches("A \\& b\\_c", results:table():render("tex"), 1, true)
    assert.matches("± 10.00 +1.000 +1.000", tostring(results:table { p_values = true }))
  end)

  check("bootstrap the mean over seeds, with one resample for them all", function(dir)
    local variants = { getting("base", { 2, 4 }), getting("other", { 8, 2 }) }
    local results = compare(dir, { seeds = { 1, 2 }, variants = variants })
    -- A sentence's mean over the seeds, as one system's score.
    local function merged(first, second)
      return jo.metrics.evaluate(function()
        local scores = {}
        for i = 1, TEST:size() do
          scores[i] = (i <= first and 50 or 0) + (i <= second and 50 or 0)
        end
        return scores
      end, TEST:targets(), TEST)
    end
    local expected = jo.metrics.bootstrap(merged(8, 2), merged(2, 4)).p
    assert.is_true(expected > 0.005 and expected < 0.5)
    assert.equal(expected, results.rows[2].exact.p)
  end)

  check("call a function that gives one number once a run, unless asked", function(dir)
    local calls = 0
    local function length(outputs)
      calls = calls + 1
      return #table.concat(outputs)
    end
    local lowercase = { metric = "bleu", name = "lower", options = { lowercase = true } }
    local given = { seeds = { 1 }, metrics = { length, "chrf", lowercase } }
    local results = compare(dir, given)
    local row = results.rows[3]
    assert.same({ 4, nil }, { calls, row.metric1.p })
    assert.equal(jo.metrics.chrf(results:outputs("A & b_c"), TEST).score, row.chrf.mean)
    assert.matches("metric1 +chrF +lower.*One seed.*lower: [^\n]*case:lc", tostring(results))
    given.metrics = { size = { metric = length, bootstrap = true } }
    given.variants = { getting("base", { 2 }), getting("same", { 2 }) }
    assert.equal(1, compare(dir, given).rows[2].size.p)
  end)

  check("show the scores under noise, as they are or scaled", function(dir)
    local results = compare(dir, { noise = { kinds = { "replace" }, rates = { 0.5 } } })
    assert.equal(35, results.runs[3].scores["replace-0.5"].exact)
    assert.matches(
      "clean +50%%.*\nbase +20.00 ± 10.00 +10.00 ± 5.00",
      tostring(results:noise_table())
    )
    assert.matches(
      "\nbase +20.00 ± 10.00 +50.00 ± 0.00",
      tostring(results:noise_table { scaled = true })
    )

    local curves = spy.on(jo.plot, "curves")
    finally(function()
      curves:revert()
    end)
    results:plot_noise({ kind = "replace" }):save(dir .. "/noise.png")
    assert.equal("\137PNG", files.read(dir .. "/noise.png"):sub(1, 4))
    local lucky = { name = "lucky", x = { 0, 50 }, runs = { { 100, 50 }, { 20, 10 } } }
    assert.same(lucky, curves.calls[1].vals[1][4])
    mistake('kind must be one of "replace"', results.plot_noise, results, { kind = "shuffle" })
    mistake("has no noise", results.noise_table, compare(dir, { seeds = { 1 } }))
  end)
end)

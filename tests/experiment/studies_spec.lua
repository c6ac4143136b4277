-- The study scripts, on the toy language and a toy model.
local files = require("jostle.base.files")
local jo = require("jostle")
local lfs = require("lfs")
local shell = require("tests.support.shell")
local ssmba = require("jostle.study.ssmba")
local toy = require("tests.support.toy")

local SCRIPTS = shell.quote(lfs.currentdir() .. "/scripts/studies")
local OPTIONS = "--train a b --valid a b --test a b --limit 4 --model toy --steps 1 --seeds 1"
  .. " --dir out"

describe("the studies", function()
  local folder

  lazy_setup(function()
    folder = shell.folder()
    local corpus = toy.corpus(16)
    files.write_lines(folder.path .. "/a", corpus:sources())
    files.write_lines(folder.path .. "/b", corpus:targets())
    toy.train({ steps = 40 }).model:save(folder.path .. "/toy")
  end)

  lazy_teardown(function()
    folder:remove()
  end)

  local function study(name, more)
    return folder:run(("jostle %s/%s.lua %s %s"):format(SCRIPTS, name, OPTIONS, more or ""))
  end

  local function first_column(name)
    local titles = {}
    for title in folder:read("out/" .. name .. ".csv"):gmatch('\n"?([^,\r\n]+)') do
      titles[#titles + 1] = title
    end
    return table.concat(titles, "|")
  end

  it("make BLISS's tables, and train no variant twice", function()
    local baselines = study("bliss_baselines")
    assert.equal(0, baselines.status, baselines.err)
    assert.equal(baselines.out, folder:read("out/bliss_baselines.txt") .. "\n")
    local rows = "MLE|Word dropout|Blank|Local shuffle|SeqMix|SwitchOut|BLISS|BLISS with SwitchOut"
    assert.equal(rows, first_column("bliss_baselines"))
    local ablations = study("bliss_ablations")
    assert.matches("† Differs from BLISS ", ablations.out)
    assert.equal(4, select(2, ablations.err:gsub("training [^\n]*, seed", "")))
  end)

  it("save CLAPS's table without a variant that fails, and then end with status 1", function()
    folder:run("mkdir -p FacebookAI/roberta-base") -- It wins over the name, and has no model.
    local result = study("claps_baselines")
    assert.equal(1, result.status)
    assert.matches("beam 4\n.*\nCLAPS +1 .*left out: SSMBA, seed 1 %(training%)%.", result.out)
    assert.matches("\\toprule", folder:read("out/claps_baselines.tex"), 1, true)
  end)

  it("compare any variants, among them CLAPS's two presets", function()
    local result = study("compare", "--variants mle claps-published claps-released")
    assert.equal(0, result.status, result.err)
    assert.matches("\nMLE .*\nCLAPS, as published .*\nCLAPS, as released ", result.out)
    assert.matches("leaked_kl", folder:read("out/runs/claps-released/seed-1/log.jsonl"))
    assert.is_nil(folder:read("out/runs/claps-published/seed-1/log.jsonl"):find("leaked_kl"))
    assert.equal("%PDF", folder:read("out/compare-training.pdf"):sub(1, 4))
  end)

  it("compare on the validation pairs, and leave the test set's table alone", function()
    folder:run("head -n 3 a > few-a && head -n 3 b > few-b")
    local line = OPTIONS:gsub("%-%-valid a b", "--valid few-a few-b") .. " --variants mle"
    local function compare(more)
      local result =
        folder:run(("jostle %s/compare.lua %s --dir few %s"):format(SCRIPTS, line, more))
      assert.equal(0, result.status, result.err)
      return #files.read_lines(folder.path .. "/few/runs/mle/seed-1/decodes/clean.txt")
    end
    assert.same({ 4, 3 }, { compare(""), compare("--validation") })
    assert.matches("4 test pairs", folder:read("few/compare.txt"))
    assert.matches("3 validation pairs", folder:read("few/compare-validation.txt"))
  end)

  it("test the claims under noise, with a consistency that the decodes bear out", function()
    folder:write("slips", "dog dgo\n")
    local result =
      study("claims", "--variants mle bi-r-drop r-drop --dropouts 0.4 --misspellings slips")
    assert.equal(0, result.status, result.err)
    assert.equal("MLE|MLE|Both ways|Both ways|R-Drop|R-Drop", first_column("claims-validation"))
    assert.equal(0.4, jo.load(folder.path .. "/out/runs/dropout-0.4/seed-1").config.dropout)
    assert.equal("MLE|Both ways|Both ways|R-Drop", first_column("claims-noise"))
    local function decodes(name)
      return files.read_lines(("%s/out/runs/mle/seed-1/decodes/%s.txt"):format(folder.path, name))
    end
    local clean, noisy = decodes("clean"), decodes("keyboard-0.1")
    local there, back = jo.metrics.bleu(clean, noisy).score, jo.metrics.bleu(noisy, clean).score
    local shown = folder:read("out/claims-consistency.csv"):match("\nMLE,[^,]*,([^,]*)")
    assert.near(2 * there * back / (there + back), tonumber(shown), 0.06)
  end)

  it("plot the noise curves and the sensitivity", function()
    for name, more in pairs {
      noise = "--variants mle-continued scratch-mle --rates 0.5",
      sensitivity = "--factors 1 2",
    } do
      local result = study(name, more)
      assert.equal(0, result.status, result.err)
    end
    assert.matches("Differs from MLE, continued", folder:read("out/noise-shuffle.txt"))
    local rows = "γ = 0.6 .*α shuffle = 0.6 .*α replace = 0.6 "
    assert.matches(rows, folder:read("out/sensitivity.txt"))
    for _, name in ipairs { "noise-shuffle", "noise-replace-scaled", "sensitivity" } do
      assert.equal("%PDF", folder:read("out/" .. name .. ".pdf"):sub(1, 4))
    end
  end)

  it("tune on the validation pairs, beside the defaults", function()
    local result = study("tuning", "--alphas 0.5 --radii 1 2 --betas 0.02")
    assert.equal(0, result.status, result.err)
    assert.matches("\nBLISS, α = 0.5 .*\nCLAPS, ε = η = 1, .*\nCLAPS, ε = η = 2, ", result.out)
    assert.is_true(files.exists(folder.path .. "/out/runs/claps-beta-0.02-epsilon-2-eta-2"))
    assert.matches("\nBLISS +%d.*\nCLAPS +%d", result.out)
  end)

  it("map two variants, and probe the tasks that have data", function()
    local mapped = study("tsne", "--perturbed --labels 0")
    assert.equal(0, mapped.status, mapped.err)
    assert.matches("\nMLE +plain mean +%d.*\nCLAPS +CLAPS head +%d", mapped.out)
    assert.equal("%PDF", folder:read("out/tsne.pdf"):sub(1, 4))

    local rows = { "tr\tA\trot", "tr\tB\thund", "va\tA\trot rot", "te\tB\thund hund" }
    files.write_lines(folder.path .. "/past_present.txt", rows)
    local probed = study("probing", "--probes .")
    assert.equal(0, probed.status, probed.err)
    assert.equal("Tense|Mean", first_column("probing"))
    assert.matches("No data for SeLen.*CoIn", probed.out)
    assert.matches("bliss, seed 1, Tense", probed.err)
    assert.is_nil(study("probing", "--probes .").err:find("seed 1, Tense"))
  end)

  it("name the nearest variant or preset", function()
    assert.matches('did you mean "bliss"', study("noise", "--variants blis").err)
    local result = study("noise", "--preset papr")
    assert.same({ 2, "paper" }, { result.status, result.err:match('did you mean "(%a+)"') })
  end)

  it("keep SSMBA's new targets for other seeds and later calls", function()
    local data, fills = toy.corpus(2), 0
    local load, fill = jo.load, jo.ssmba
    finally(function()
      jo.load, jo.ssmba = load, fill
    end)
    jo.load = tostring
    function jo.ssmba()
      fills = fills + 1
      return jo.data.pairs { { "", "old" }, { "", "old" }, { "", "new 1" }, { "", "new 2" } }
    end
    ssmba(folder.path .. "/kept")(data)
    local more, sources, targets =
      ssmba(folder.path .. "/kept")(data), data:sources(), data:targets()
    assert.same({ targets[1], targets[2], "new 1", "new 2" }, more:targets())
    assert.same({ sources[1], sources[2], sources[1], sources[2] }, more:sources())
    assert.equal(1, fills)
    ssmba(folder.path .. "/kept")(toy.corpus(2, 2))
    assert.equal(2, fills)
  end)
end)

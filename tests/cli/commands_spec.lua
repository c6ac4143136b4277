local jo = require("jostle")
local pty = require("tests.support.pty")
local shell = require("tests.support.shell")

local SOURCES = { "eins zwei", "zwei drei", "drei vier", "vier eins", "eins drei", "zwei vier" }
local TARGETS = { "one two", "two three", "three four", "four one", "one three", "two four" }
local DATA = " --source train.de --target train.en "

local function as_file(lines)
  return table.concat(lines, "\n") .. "\n"
end

describe("from the command line", function()
  local folder

  local function run(command, input)
    local result = folder:run("OMP_NUM_THREADS=1 jostle " .. command, input)
    assert.equal(0, result.status, result.err)
    return result.out
  end

  local function scores(name)
    return jo.load(folder.path .. "/" .. name):score(SOURCES, TARGETS)
  end

  setup(function()
    folder = shell.folder()
    folder:write("train.de", as_file(SOURCES))
    folder:write("train.en", as_file(TARGETS))
    jo.seed(1)
    local data = jo.data.parallel(folder.path .. "/train.de", folder.path .. "/train.en")
    local model = jo.models.transformer {
      tokenizer = jo.tokenizer.train(data, { vocab_size = 60 }),
      width = 32,
      heads = 2,
      feed_forward = 64,
      encoder_layers = 1,
      decoder_layers = 1,
      dropout = 0,
    }
    model:save(folder.path .. "/untrained")
    run("train" .. DATA .. "--model untrained --dir learnt --steps 120 --lr 0.005")
  end)
  teardown(function()
    folder:remove()
  end)

  it("a model learns its pairs, and keeps blank lines in their places", function()
    local input = "\239\187\191zwei drei\r\n\r\neins zwei\r\n  \r\nvier eins"
    assert.equal("two three\n\none two\n\nfour one\n", run("generate learnt --beam 2", input))
    assert.equal("", run("generate learnt", ""))
  end)

  it("order holds across chunks", function()
    local gap = ("\n"):rep(1994)
    local input, expected = gap .. as_file(SOURCES):rep(2), gap .. as_file(TARGETS):rep(2)
    assert.equal(expected, run("generate learnt", input))
  end)

  it("a terminal gets each answer before its next line", function()
    local screen = pty.start(folder:script("exec jostle generate learnt"))
    finally(function()
      screen:close()
    end)
    screen:type("drei vier\r")
    screen:expect("three four")
    screen:type("\3")
    assert.equal(130, screen:finish())
  end)

  it("samples follow the seed", function()
    local function sample(seed)
      return run("generate untrained --sample --max-length 8 --seed " .. seed, as_file(SOURCES))
    end
    assert.equal(sample(1), sample(1))
    assert.are_not.equal(sample(1), sample(2))
  end)

  it("a new model resumes to the weights of an unbroken run", function()
    local train = "train" .. DATA .. "--vocab-size 40 --recipe bliss+claps --warmup 2 "
    run(train .. "--dir whole --steps 2")
    run(train .. "--dir parts --steps 1")
    assert.are_not.same(scores("whole"), scores("parts"))
    run(train .. "--dir parts --steps 2")
    assert.same(scores("whole"), scores("parts"))
  end)

  it("a vocabulary that the text cannot fill shrinks, with a notice, and resumes", function()
    local train = "jostle train" .. DATA .. "--dir shrunk --steps "
    local size = folder:run(train .. 1).err:match("gives only (%d+) pieces, not vocab_size 8000")
    assert.equal(tonumber(size), jo.load(folder.path .. "/shrunk").config.vocab_size)
    assert.equal(0, folder:run(train .. 2).status)
  end)

  it("changed settings are refused unless --on-change says what to do", function()
    local train = "train" .. DATA .. "--model untrained --dir changed "
    run(train .. "--steps 1")
    assert.equal(1, folder:run("jostle " .. train .. "--steps 2 --lr 0.1").status)
    run(train .. "--steps 2 --lr 0.1 --on-change continue")
  end)

  it("a recipe file trains as the named recipe that it spells out", function()
    folder:write("mine.lua", "return { jo.loss.nll { smoothing = 0.2 }, jo.bliss {} }")
    local train = "train" .. DATA .. "--model untrained --steps 2 "
    run(train .. "--dir file --recipe mine.lua")
    run(train .. "--dir named --recipe bliss --smoothing 0.2")
    assert.same(scores("named"), scores("file"))
  end)

  it("inspect shows the first pairs and plots", function()
    local out = run("inspect learnt" .. DATA .. "--limit 2 --tsne map.png --save rows.jsonl")
    assert.equal(2, select(2, folder:read("rows.jsonl"):gsub("\n", "")))
    assert.matches("zwei drei", out)
    assert.no.matches("drei vier", out)
    assert.equal("\137PNG", folder:read("map.png"):sub(1, 4))
  end)
end)

-- Two single-threaded processes against one, on the same updates of `tiny`:
--
--     jostle scripts/bench/processes.lua DATA [TOKENIZER]
local jo = require("jostle")
local json = require("jostle.json")
local side = require("scripts.bench.side")

local ROUNDS, TIMED_UPDATES, MICRO_BATCHES, PAIRS = 3, 3, 2, 4000

local data = jo.data.parallel(arg[1] .. "/multi30k/train.de.gz", arg[1] .. "/multi30k/train.en.gz")

if arg[2] then
  jo.seed(1)
  local run = jo.train {
    model = jo.models.transformer { preset = "tiny", tokenizer = jo.tokenizer.load(arg[2]) },
    data = data:take(PAIRS),
    recipe = { jo.loss.nll { smoothing = 0.1 } },
    accumulate = MICRO_BATCHES / jo.processes.count(),
    clip = 1,
    steps = 1,
  }
  local tokens, seconds = run.tokens, run.seconds
  run:continue { steps = TIMED_UPDATES }
  local loss = run.history[run.step].loss
  return side.report { speed = (run.tokens - tokens) / (run.seconds - seconds), loss = loss }
end

local tokenizer, rows = os.tmpname(), {}
jo.tokenizer.train(data, { vocab_size = 8000 }):save(tokenizer)

local function measure(count)
  local launcher = { "env", "OMP_NUM_THREADS=1", "scripts/mpirun-here.sh", "-n", count }
  return json.decode(side.output_under(launcher, arg[0], arg[1], tokenizer))
end

for round = 1, ROUNDS do
  -- Neither always goes first, so a drift in the machine's load favours neither.
  local first, results = 2 - round % 2, {}
  results[first] = measure(first)
  results[3 - first] = measure(3 - first)
  local one, two = results[1], results[2]
  assert(math.abs(one.loss - two.loss) < 1e-4 * one.loss, "the two sides did different work")
  rows[round] = { round = round, one = one.speed, two = two.speed, ratio = two.speed / one.speed }
end
os.remove(tokenizer)
print(jo.table {
  title = "processes: tokens a second on tiny, with one thread each",
  columns = {
    "round",
    { key = "one", format = "%.0f" },
    { key = "two", format = "%.0f" },
    { key = "ratio", format = "%.2f" },
  },
  rows = rows,
})

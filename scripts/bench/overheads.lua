-- What surrounds the kernels: BLISS, Lua and batching, and starting the program.
local jo = require("jostle")
local side = require("scripts.bench.side")

local ROUNDS, UPDATES, STARTS = 11, 2, 21

local function median(values)
  table.sort(values)
  return values[math.ceil(#values / 2)]
end

local data = jo.data.parallel(arg[1] .. "/multi30k/train.de.gz", arg[1] .. "/multi30k/train.en.gz")
local tokenizer = jo.tokenizer.train(data, { vocab_size = 8000 })

local function warm_run(method)
  jo.seed(1)
  return jo.train {
    model = jo.models.transformer { preset = "tiny", tokenizer = tokenizer },
    data = data,
    recipe = { jo.loss.nll { smoothing = 0.1 }, method },
    steps = UPDATES,
  }
end

-- With one seed, the two runs take the same batches.
local runs, extra, outside =
  { warm_run(), warm_run(jo.bliss { preset = "published" }) }, {}, { {}, {} }
for round = 1, ROUNDS do
  local seconds = {}
  for turn = 1, 2 do
    local which = (round + turn) % 2 + 1
    local profile = jo.profile(runs[which].continue, runs[which], { steps = UPDATES })
    seconds[which], outside[which][round] = profile.seconds, profile.outside
  end
  extra[round] = seconds[2] / seconds[1] - 1
end

local starts = {}
for i = 1, STARTS do
  starts[i] = side.time(side.output_of, "-e", "")
end

local function percent(values)
  return ("%.1f%%"):format(100 * median(values))
end

print(jo.table {
  title = ("overheads: medians of %d rounds of %d updates of tiny"):format(ROUNDS, UPDATES),
  columns = { "cost", { key = "measured", align = "right" } },
  rows = {
    { cost = "BLISS, on top of a plain update", measured = percent(extra) },
    { cost = "Lua and batching, in a plain update", measured = percent(outside[1]) },
    { cost = "Lua and batching, with BLISS", measured = percent(outside[2]) },
    { cost = 'jostle -e ""', measured = ("%.0f ms"):format(1000 * median(starts)) },
  },
})

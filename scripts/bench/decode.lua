-- Jostle's side of decoding with t5-small. decode_peer.py is that of the others.
local jo = require("jostle")
local side = require("scripts.bench.side")

local WARM_UP, MAX_LENGTH = 8, 128

local parser = side.parser("Times decoding.")
parser:option("--beam", "1 is greedy", "1", tonumber)
parser:flag("--profile", "also print a profile")
local given = parser:parse()

local model = jo.load(side.T5, { precision = given.precision, device = given.device })
local sources = side.read(given.folder, "sources.json")
local settings =
  { beam = given.beam, max_length = MAX_LENGTH, prefix = side.PREFIX, stopping = "first" }

model:generate({ unpack(sources, 1, WARM_UP) }, settings)
local profile, outputs = jo.profile(model.generate, model, sources, settings)
if given.profile then io.stderr:write(tostring(profile), "\n") end
side.report {
  work = #sources,
  seconds = profile.seconds,
  gigaflops = profile.gflops * profile.seconds,
  outputs = outputs,
}

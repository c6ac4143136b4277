-- Jostle's side of t-SNE. tsne_peer.py is openTSNE's.
local jo = require("jostle")
local side = require("scripts.bench.side")

local vectors = side.read(side.parser("Times t-SNE."):parse().folder, "vectors.json")
local seconds, coordinates = side.time(jo.tsne, vectors)
side.report { work = #vectors, seconds = seconds, coordinates = coordinates }

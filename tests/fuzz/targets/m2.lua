-- M2 files of edits, which are then scored against.
local jo = require("jostle")
local subject = require("tests.fuzz.subject")

local M2 = [[
S We was late for train .
A 1 2|||Verb|||were||are|||REQUIRED|||-NONE-|||0
A 4 4|||Det|||the|||REQUIRED|||-NONE-|||0
A 2 4|||Other|||-NONE-|||REQUIRED|||-NONE-|||1

S It rains .
A -1 -1|||noop|||-NONE-|||REQUIRED|||-NONE-|||0
]]

local function score_m2(path)
  local corpus = jo.data.m2(path):take(4):filter(function(pair)
    return #pair.source + #pair.target < 500
  end)
  local score = jo.metrics.evaluate("m2", corpus:targets(), corpus).score
  subject.expect(score >= 0 and score <= 100, "a score out of range")
end

return { subject.new("m2", "a.m2", M2, score_m2) }

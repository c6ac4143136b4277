--- A step of some states along a gradient, as imposters and distant targets take.
local jo = require("jostle")
local options = jo.options

local stride = {}

stride.STEP = options.rule("a step", function(value)
  return type(value) == "table" and value.decoder_states
end)
stride.NORM = options.one_of("token", { "token", "sequence" })

--- For each row, its own length or that of its whole sentence.
local function lengths(x, side, norm)
  if norm ~= "sequence" then return x:norm(-1, true) end
  return jo.spread(jo.pool((x * x):sum(2, true), side, "sum"):sqrt(), side)
end

--- The step, a constant. Its radius is a `length`, or else a `share` of the states' own.
---@param gradient jo.Tensor
---@param states jo.Tensor
---@param side jo.Side
---@param radius { length?: number, share?: number, norm?: "token"|"sequence" }
---@return jo.Tensor
function stride.along(gradient, states, side, radius)
  local length = radius.length or radius.share * lengths(states:detach(), side, radius.norm)
  return length * (gradient / (lengths(gradient, side, radius.norm) + 1e-12))
end

return stride

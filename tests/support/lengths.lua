-- lengths(size, seed) gives sources and targets, all different, whose lengths agree as those of
-- translations do.
local jo = require("jostle")

return function(size, seed)
  local rng, sources, targets = jo.rng(seed or 1), {}, {}
  for i = 1, size do
    local length = rng:integer(15, 90)
    sources[i] = ("q%05d"):format(i) .. ("x"):rep(length)
    targets[i] = ("z%05d"):format(i) .. ("y"):rep(math.floor(length * (0.8 + 0.4 * rng:uniform())))
  end
  return sources, targets
end

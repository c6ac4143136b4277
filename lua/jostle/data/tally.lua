--- Counts what a reader skipped or found odd, for one warning of each kind.
local log = require("jostle.log")

---@class jo.ReaderTally
---@field package path string
---@field package kinds table
local Tally = {}
Tally.__index = Tally

--- Notes one case.
---@param what string such as "skipped empty rows"
---@param line? integer
function Tally:add(what, line)
  local kinds = self.kinds
  if not kinds[what] then
    kinds[what] = { what = what, count = 0, line = line }
    kinds[#kinds + 1] = kinds[what]
  end
  kinds[what].count = kinds[what].count + 1
end

function Tally:report()
  for _, kind in ipairs(self.kinds) do
    local place = kind.count == 1 and " (line %d)" or " (first on line %d)"
    log.warn(
      "%s: %s: %d%s",
      self.path,
      kind.what,
      kind.count,
      kind.line and place:format(kind.line) or ""
    )
  end
end

---@param path string
---@return jo.ReaderTally
return function(path)
  return setmetatable({ path = path, kinds = {} }, Tally)
end

--- How sentences are contrasted: the options that `info_nce` shares with those who call it.
local jo = require("jostle")
local options = jo.options

local contrast = {}

contrast.RULES = {
  tau = options.positive(0.1),
  exclude_positive = options.boolean(false),
  negative_group = options.integer(nil, 1),
  all_processes = options.boolean(),
}

--- Those options among some settings.
---@param s table
---@return table
function contrast.of(s)
  local chosen = {}
  for key in pairs(contrast.RULES) do
    chosen[key] = s[key]
  end
  return chosen
end

return contrast

--- Shows tables and figures in the richest form that the surroundings take.
local options = require("jostle.options")

local display = {}

--- A value's forms by media type: always "text/plain", and perhaps "text/html" or the bytes of an
--- "image/png". A value offers them through a `display` method.
---@alias jo.Forms table<string, string>

--- Set by a notebook, which takes whatever is shown.
---@type fun(value: any, replace: boolean)?
display.sink = nil

---@class jo.DisplayOptions
---@field replace? boolean in a notebook, it takes the place of all that the cell has shown so far

local DISPLAY = { replace = options.boolean(false) }

--- Shows a value at once: in a notebook as a table or a picture, and elsewhere as the prompt does.
---
---     for _, eta in ipairs { 0.1, 1 } do jo.display(jo.inspect(model, valid, { eta = eta })) end
---@param value any
---@param given? jo.DisplayOptions
function display.show(value, given)
  local replace = options.read("jo.display", given, DISPLAY).replace
  if display.sink then return display.sink(value, replace) end
  local paint = require("jostle.colour").paint_for(io.stdout)
  print(require("jostle.repl.show")(value, require("jostle.terminal").columns(), paint))
end

return display

--- Shows tables and figures in the richest form that the surroundings take.
local display = {}

--- A value's forms by media type: always "text/plain", and perhaps "text/html" or the bytes of an
--- "image/png". A value offers them through a `display` method.
---@alias jo.Forms table<string, string>

--- Set by a notebook, which takes whatever is shown.
---@type fun(value: any)?
display.sink = nil

--- Shows a value at once: in a notebook as a table or a picture, and elsewhere as `print` would.
---
---     for _, eta in ipairs { 0.1, 1 } do jo.display(jo.inspect(model, valid, { eta = eta })) end
---@param value any
function display.show(value)
  (display.sink or print)(value)
end

return display

-- unclear(caught) gives the text of an error that is not one of Jostle's own messages, else nil.
local SIGNS = {
  "jostle/[%w_/]+%.lua:%d+:", -- its own are raised at the caller's line
  "attempt to %a+ ",
  "bad argument #",
  "cannot convert '",
  "has no member named",
  "invalid value %(",
  "stack overflow",
  "not enough memory",
  "assertion failed",
}

return function(caught)
  if type(caught) ~= "string" then return "an error that is a " .. type(caught) end
  for _, sign in ipairs(SIGNS) do
    if caught:find(sign) then return caught end
  end
end

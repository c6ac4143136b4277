-- environment(values) sets this process's variables, and unsets those that are false. It gives the
-- values that put them back.
local ffi = require("ffi")

ffi.cdef("int setenv(const char *, const char *, int), unsetenv(const char *);")

return function(values)
  local before = {}
  for name, value in pairs(values) do
    before[name] = os.getenv(name) or false
    assert((value and ffi.C.setenv(name, value, 1) or ffi.C.unsetenv(name)) == 0)
  end
  return before
end

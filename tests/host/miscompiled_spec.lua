local shell = require("tests.support.shell")

-- Without the check, Debian 12's LuaJIT crashes on this every time. It was found by a search, and
-- each line helps to use up the registers.
local LOOPS = [[
jit.flush()
jit.opt.start("hotloop=2", "hotexit=2")
local src, l = { { 1 }, { 1, 2, 3, 4, 5 }, { 1, 2, 3, 4 } }, {}
local t1, x1 = {}, 1
local t2, x2 = {}, 2
local t3, x3 = {}, 3
local t4, x4 = {}, 4
local t5, x5 = {}, 5
local t6, x6 = {}, 6
local t7, x7 = {}, 7
local t10, x10 = {}, 10
local t11, x11 = {}, 11
local t12, x12 = {}, 12
for i = 1, 12 do
  local k, v = i, i
  t7 = t10
  x7 = bit.band(x7 + x1, 255)
  t10[k] = v
  t3 = t12
  for k, v in pairs(src[i % 3 + 1]) do
    if t7[k] then t4[k] = v end
    for k, v in pairs(src[2]) do t2 = {} end
    t4 = t12
    t5 = t6
  end
  t11 = {}
  t1 = {}
end
print(x7, #t10, #t12)
]]

describe("a loop that LuaJIT once compiled wrongly", function()
  it("gives its result", function()
    local folder = shell.folder()
    finally(function()
      folder:remove()
    end)
    -- Jostle's program interprets a script's own file, so that Ctrl-C can stop it.
    folder:write("loops.lua", 'jit.attach(function() end, "bc") load(io.read("*a"))()')
    assert.same(
      { status = 0, out = "19\t12\t5\n", err = "" },
      folder:run("jostle loops.lua", LOOPS)
    )
  end)
end)

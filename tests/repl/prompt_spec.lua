local pty = require("tests.support.pty")
local shell = require("tests.support.shell")

local PROMPT, UP, CTRL_C, CTRL_D = "jostle> ", "\27[A", "\3", "\4"

describe("the prompt", function()
  local folder, screen

  local function start(options)
    screen = pty.start(folder:script("exec jostle " .. (options or "")))
    return screen:expect(PROMPT)
  end

  -- What the screen shows between typing `keys` and the next prompt.
  local function enter(keys)
    screen:type(keys .. "\r")
    return (screen:expect(PROMPT):gsub("\27%[[?%d;]*[hlm]", ""):gsub("\r", ""))
  end

  local function paste(text)
    return enter("\27[200~" .. text .. "\27[201~")
  end

  before_each(function()
    folder = shell.folder()
    start()
  end)
  after_each(function()
    screen:close()
    folder:remove()
  end)

  it("prints values, sets _, keeps locals and leaves at Ctrl-D", function()
    assert.equal("local n = 6\n", enter("local n = 6"))
    assert.matches("\n42\n$", enter("n * 7"))
    assert.matches("\n{ 42 }\n$", enter("{ _ }"))
    screen:type(CTRL_D)
    assert.equal(0, screen:finish())
  end)

  it("waits for the rest of a block, but not after a mistake", function()
    assert.matches("%.%.%.> .*\n3\n$", enter("for i = 3, 3 do\rprint(i)\rend"))
    assert.matches("input 2:1: unexpected symbol", enter("x = = 1"))
  end)

  it("runs a pasted block up to its error, and shows that line", function()
    local shown = paste("local s = ('a')\n  :upper()\n\nif s then\n  error('no')\nend\ns = 'late'")
    assert.matches("input 2:2: no\n  | error%('no'%)\n$", shown)
    assert.matches("\nA\n$", enter("s"))
  end)

  it("names the line of an error in the library", function()
    assert.matches("\ninput 1:1: progress.new: ", enter("require('jostle.progress').new(1)"))
  end)

  it("completes at Tab", function()
    enter("local settings = { temperature = 25 }")
    assert.matches("\n25\n$", enter("setti\t.te\t"))
  end)

  it("remembers a whole block in the next session", function()
    enter("do\rprint(2 ^ 10)\rend")
    screen:close()
    start()
    assert.matches("\n1024\n$", enter(UP))
  end)

  it("drops what is being typed at Ctrl-C", function()
    screen:type("if false then\rhalf")
    screen:expect("half")
    screen:type(CTRL_C)
    screen:expect(PROMPT)
    assert.equal("1 + 1\n2\n", enter("1 + 1"))
  end)

  it("comes back from an endless loop with its state", function()
    enter("local n = 0")
    screen:type("while true do n = n + 1 if n == 1e5 then print('RE' .. 'ADY') end end\r")
    screen:expect("READY")
    screen:type(CTRL_C)
    assert.matches("interrupted", screen:expect(PROMPT))
    assert.matches("\ntrue\n$", enter("n >= 1e5"))
  end)

  it("follows a script with -i, even one that failed", function()
    screen:close()
    folder:write("a.lua", "answer = 42\nerror('no')")
    assert.matches("a.lua:2: no", start("-i a.lua"))
    assert.matches("\n42\n$", enter("answer"))
  end)
end)

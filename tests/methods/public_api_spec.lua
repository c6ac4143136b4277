-- A method may use only what a user's script could.
local files = require("jostle.files")

local FOLDERS = { "loss", "methods", "perturb" }

local function is_method(module)
  for _, folder in ipairs(FOLDERS) do
    if module:find("^jostle%." .. folder .. "%.") then return true end
  end
end

-- The first way in which some code reaches past the public API, if any.
local function trespass(code)
  code = code:gsub("%-%-[^\n]*", "")
  for after in code:gmatch("%f[%w_]require%f[^%w_]([^\n]*)") do
    local module = after:match('^%("([%w_.]+)"%)')
    if not (module == "jostle" or module and is_method(module)) then return "require" .. after end
  end
  return code:match("package%.loaded") or code:match("%.handle%f[^%w_]")
end

describe("the methods' files", function()
  for _, folder in ipairs(FOLDERS) do
    it("in " .. folder .. " require nothing but jostle and each other", function()
      local names = files.list("lua/jostle/" .. folder)
      assert.is_true(#names > 1)
      for _, name in ipairs(names) do
        assert.is_nil(trespass(files.read(("lua/jostle/%s/%s"):format(folder, name))), name)
      end
    end)
  end

  it("would be caught if they did", function()
    local samples = { 'require("jostle.native")', 'require "ffi"', "require(name)", "x.handle" }
    for _, code in ipairs(samples) do
      assert.is_string(trespass('local jo = require("jostle")\n' .. code .. "\n"))
    end
  end)
end)

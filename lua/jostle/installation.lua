--- Where Jostle's other files are. All is found from this file's own path, so a prefix can move.
local errors = require("jostle.errors")

local installation = {}

local MODULES = debug.getinfo(1, "S").source:match("^@(.*)jostle/installation%.lua$")
-- In a checkout, `build` is laid out as a prefix is.
local PREFIX = MODULES:match("^(.*)share/lua/5%.1/$") or MODULES:gsub("lua/$", "build/")

-- The second place of each is in a tree of rocks, which takes only Lua's own two folders.
local LIBRARIES = ("%slib/?.so;%slib/lua/5.1/?.so;"):format(PREFIX, PREFIX)
local SCRIPTS = ("%sshare/jostle/scripts/?;%sjostle-scripts/?"):format(PREFIX, MODULES)

--- The path of libjostle or a plug-in, or nil if it was not built.
---@param name string such as "libjostle_notebook"
---@return string?
function installation.find_library(name)
  return (package.searchpath(name, LIBRARIES .. package.cpath))
end

--- The path of a library that must be there.
---@param name string
---@return string
function installation.library(name)
  local path = installation.find_library(name)
  errors.check(path, "%s.so is not in %slib or on package.cpath: run make", name, PREFIX)
  return path --[[@as string]]
end

--- The path of one of the scripts that come with Jostle, or of a folder of them.
---@param name string such as "demo.lua" or "tasks"
---@return string
function installation.script(name)
  local path = package.searchpath(name, SCRIPTS, "")
  errors.check(path, "%s is not in %sshare/jostle/scripts", name, PREFIX)
  return path --[[@as string]]
end

return installation

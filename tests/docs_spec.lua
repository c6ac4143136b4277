-- The manual's links resolve, and its examples run, on toy data and a toy model.
local files = require("jostle.files")
local jo = require("jostle")
local lfs = require("lfs")
local toy = require("tests.support.toy")

local RUNNABLE = {
  "audit",
  "tensors",
  "models",
  "notebooks",
  "metrics",
  "training",
  "clusters",
  "experiments",
  "ingredients",
  "baselines",
  "sequence-methods",
  "inspecting",
  "plots",
  "probing",
  "prompt",
  "profiling",
}

local function pages()
  local all = { "README.md" }
  for _, name in ipairs(files.list("docs")) do
    all[#all + 1] = name:find("%.md$") and "docs/" .. name or nil
  end
  return all
end

local function has_heading(path, anchor)
  for heading in files.read(path):gmatch("\n#+ ([^\n]+)") do
    if heading:lower():gsub("[^%w -]", ""):gsub(" ", "-") == anchor then return true end
  end
  return false
end

describe("the manual", function()
  it("links only to what exists", function()
    local links = 0
    for _, page in ipairs(pages()) do
      for path, anchor in files.read(page):gmatch("%]%(([%w_./-]*)#?([%w-]*)%)") do
        local target = path == "" and page or (page:match("^.*/") or "") .. path
        assert.is_true(files.exists(target), page .. " links to " .. target)
        assert.is_true(anchor == "" or has_heading(target, anchor), page .. " links to #" .. anchor)
        links = links + 1
      end
    end
    assert.is_true(links > 10)
  end)

  for _, name in ipairs(RUNNABLE) do
    it("has examples that run in " .. name, function()
      local model, data, home, ran = toy.model(), toy.corpus(16), lfs.currentdir(), 0
      local recipe = { jo.loss.nll(), jo.bliss(), jo.claps() }
      local scope = { jo = jo, model = model, train = data, valid = data, print = tostring }
      scope.run = toy.train { recipe = recipe, steps = 1 }
      scope.vectors = jo.randn(12, 4)
      setmetatable(scope, { __index = _G })
      local text = files.read("docs/" .. name .. ".md")
      finally(function()
        lfs.chdir(home)
      end)
      toy.in_folder(function(path)
        files.make_folder(path)
        lfs.chdir(path)
        for code in text:gmatch("```lua\n(.-)```") do
          assert(load(code, name .. ".md", "t", scope))()
          ran = ran + 1
        end
      end)
      assert.is_true(ran > 0)
    end)
  end
end)

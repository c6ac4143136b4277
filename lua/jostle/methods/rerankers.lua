--- `jo.rerankers`: what `model:generate` can rerank by, under the names that `rerank` takes.
local jo = require("jostle")
local similarity = require("jostle.methods.similarity")

---@type table<string, jo.Reranker>
local rerankers = {}

--- The cosine of each hypothesis with its source, through the head that `jo.cont` trained.
---
---     model:generate(sources, { beam = 8, rerank = "cont" })
---@param pass jo.Step
---@return jo.Tensor
function rerankers.cont(pass)
  local model, name = pass.model, "cont"
  for _, part in ipairs(model.recipe) do
    if part.method == "cont" then name = part.name end
  end
  jo.check(model.heads[name], 'rerank = "cont" needs a model that was trained with jo.cont')
  return similarity(pass, model.heads[name])
end

return rerankers

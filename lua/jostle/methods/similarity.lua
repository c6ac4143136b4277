--- CoNT's similarity, which training shapes and reranking reads.
local jo = require("jostle")

--- The cosine of each target of a pass with its source, both pooled through the head as in CLAPS.
---@param pass jo.Step
---@param head { projection: jo.Linear }
---@return jo.Tensor
return function(pass, head)
  local pool, batch = jo.contrastive.space(pass.model, head, {}).pool, pass.batch
  return jo.cosine(pool(pass.encoder_states, batch.source), pool(pass.decoder_states, batch.target))
end

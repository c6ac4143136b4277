-- What the specs of the open model share.
local jo = require("jostle")
local numbers = require("tests.support.numbers")
local toy = require("tests.support.toy")

local DATA = toy.corpus(6)
local SEARCH = { beam = 3, n = 2, max_length = 6, length_penalty = 0 }

-- Decoding step by step must give the log-probabilities of a whole pass over the same outputs.
local function assert_decodes_as_it_scores(model)
  local step = model:forward(model:batch(DATA), { dropout = false })
  local found = step:generate(SEARCH)
  numbers.close(found.logp, step:logp(found):totable(), 1e-4)
end

local function gradients(model, loss_of)
  jo.seed(5)
  local step = model:forward(model:batch(DATA))
  local loss = model:nll(step.decoder_states, step.batch.target);
  (loss_of and loss_of(step, loss) or loss):backward()
  local found = {}
  for _, parameter in ipairs(model:parameters()) do
    found[parameter.name] = parameter.tensor:grad() and parameter.tensor:grad():totable()
    parameter.tensor:zero_grad()
  end
  return found
end

local function tuned(given)
  return toy.train(jo.options.merge({ optimizer = jo.optim.adam { lr = 0.02 } }, given))
end

return {
  DATA = DATA,
  SEARCH = SEARCH,
  assert_decodes_as_it_scores = assert_decodes_as_it_scores,
  gradients = gradients,
  tuned = tuned,
}

--- A policy gradient against the running mean of earlier updates' rewards.
local jo = require("jostle")
local proposals = require("jostle.methods.proposals")

local running_baseline = {}

running_baseline.DECAY = jo.options.fraction(0.9)

--- The loss of a pass over `s.n` samples for each source, and the values that `remember` reads.
---@param s { n: integer }
---@param pass jo.Step
---@param rewards number[]
---@param state table<string, number>
---@return jo.Tensor sum
---@return table logged
function running_baseline.loss(s, pass, rewards, state)
  local baseline, advantages = state.weight and state.sum / state.weight or 0, {}
  for n, reward in ipairs(rewards) do
    advantages[n] = (reward - baseline) / s.n
  end
  local logged = { reward = proposals.mean(rewards), baseline = baseline }
  return jo.sequence.policy_gradient(pass, advantages), logged
end

--- The ingredient's `remember`. Dividing by the weights keeps early means from leaning towards 0.
---@param s { decay: number }
---@return fun(state: table<string, number>, logged: table<string, number>): table<string, number>
function running_baseline.remember(s)
  return function(state, logged)
    return {
      sum = s.decay * (state.sum or 0) + logged.reward,
      weight = s.decay * (state.weight or 0) + 1,
    }
  end
end

return running_baseline

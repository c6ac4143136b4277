--- Self-critical training (Rennie et al., 2017): samples that beat the greedy output become likelier.
---
---     loss = -(R(y′) - R(greedy)) log p(y′)
local jo = require("jostle")
local proposals = require("jostle.methods.proposals")
local sequence = jo.sequence

---@class jo.SelfCriticalOptions: jo.ProposalOptions
---@field reward? jo.Reward a metric's name, several, or function(text, reference, pair): "bleu"
---@field n? integer samples for each source: 1

local RULES = proposals.rules { reward = sequence.REWARD, n = jo.options.integer(1, 1) }

--- REINFORCE whose baseline is the reward of each source's greedy output. Start from a trained
--- model, and watch `self_critical.reward` and `self_critical.baseline`.
---
---     recipe = { jo.loss.nll {}, jo.self_critical { reward = "bleu" } }
---@param given? jo.SelfCriticalOptions
---@return jo.Ingredient
return function(given)
  local s, ingredient = jo.method("jo.self_critical", "self_critical", given, RULES)
  return ingredient {
    per = "sentence",
    loss = function(step)
      local samples = proposals.draw(step, s, { sample = true })
      local rewards = sequence.rewards(step, samples, s.reward)
      local greedy = sequence.rewards(step, proposals.draw(step, s, { n = 1 }), s.reward)
      local advantages = {}
      for n, i in ipairs(samples.groups) do
        advantages[n] = (rewards[n] - greedy[i]) / s.n
      end
      local logged = { reward = proposals.mean(rewards), baseline = proposals.mean(greedy) }
      return sequence.policy_gradient(sequence.pass(step, samples), advantages), logged
    end,
  }
end

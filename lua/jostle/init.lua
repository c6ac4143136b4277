--- Jostle's public names. Each loads its module at first use, so that starting costs nothing.

---@type table<string, string> a module, or "module:field"
local PUBLIC = {
  adversarial = "methods.adversarial",
  allow_tf32 = "tensor:allow_tf32",
  bliss = "methods.bliss",
  brio = "methods.brio",
  check = "errors:check",
  claps = "methods.claps",
  concat = "tensor:concat",
  cont = "methods.cont",
  contrastive = "methods.contrastive",
  cosine = "functions:cosine",
  cosine_matrix = "functions:cosine_matrix",
  cross_entropy = "functions:cross_entropy",
  data = "data",
  devices = "tensor:devices",
  display = "display:show",
  embed = "looking.embed",
  experiment = "experiment",
  eye = "tensor:eye",
  grad = "autograd:grad",
  gradcheck = "autograd:gradcheck",
  help = "help",
  ingredient = "ingredient:new",
  inspect = "looking.inspect",
  is_tensor = "tensor:is",
  load = "model:load",
  loss = "loss",
  method = "ingredient:method",
  metrics = "metrics",
  minimum_risk = "methods.minimum_risk",
  models = "model:models",
  naive_contrastive = "methods.naive_contrastive",
  neighbours = "looking.neighbours",
  nn = "nn",
  no_grad = "autograd:no_grad",
  ones = "tensor:ones",
  optim = "optim",
  options = "options",
  perturb = "perturb",
  plot = "plot",
  pool = "functions:pool",
  preview = "looking.preview",
  probe = "probing",
  processes = "processes",
  profile = "profile",
  r3f = "methods.r3f",
  r_drop = "methods.r_drop",
  rand = "random:rand",
  randn = "random:randn",
  reinforce = "methods.reinforce",
  rerankers = "methods.rerankers",
  rng = "random:new",
  schedule = "schedule",
  scheduled_sampling = "methods.scheduled_sampling",
  seed = "random:seed",
  segment_softmax = "functions:segment_softmax",
  self_critical = "methods.self_critical",
  seqmix = "methods.seqmix",
  sequence = "methods.sequence",
  spread = "functions:spread",
  ssmba = "methods.ssmba",
  stack = "tensor:stack",
  table = "table",
  tensor = "tensor:new",
  tokenizer = "tokenizer",
  train = "train",
  tsne = "tsne",
  unit = "functions:unit",
  version = "version",
  warn = "log:warn",
  word_dropout_contrastive = "methods.word_dropout_contrastive",
  zeros = "tensor:zeros",
}

---@type table<string, any>
local jo = {}

--- Every public name, sorted.
---
---     print(table.concat(jo.names(), " "))
---@return string[]
function jo.names()
  return require("jostle.options").sorted_keys(PUBLIC)
end

return setmetatable(jo, {
  __index = function(_, name)
    if not PUBLIC[name] then return nil end
    local path, field = PUBLIC[name]:match("^([^:]+):?(.*)$")
    local module = require("jostle." .. path)
    jo[name] = field == "" and module or module[field]
    return jo[name]
  end,
})

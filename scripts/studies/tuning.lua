--- BLISS's α, and CLAPS's radii and weight, compared on validation pairs. The test set is not read.
local jo = require("jostle")

local merge, POSITIVE = jo.options.merge, jo.options.positive()

local study = require("jostle.study").open {
  name = "tuning",
  description = "Scores settings of BLISS and CLAPS on the validation pairs.",
  arguments = {
    { "--alphas SHARE...", "BLISS's two α (default: 0.1 0.3 0.5)", jo.options.fraction() },
    { "--radii LENGTH...", "CLAPS's ε and η (default: 1 3)", POSITIVE },
    { "--betas WEIGHT...", "CLAPS's β, tried with each radius (default: 0.1 1)", POSITIVE },
  },
}
local given, task = study.given, study.task
---@type (string|table)[]
local variants = { "mle", "bliss", "claps" }

local function add(method, title, setting)
  local name = method
  for _, key in ipairs(jo.options.sorted_keys(setting)) do
    name = ("%s-%s-%g"):format(name, key, setting[key])
  end
  local recipe = { jo.loss.nll(task.nll), jo[method](merge(task[method], setting)) }
  variants[#variants + 1] = { name = name, title = title, recipe = recipe }
end

for _, alpha in ipairs(given.alphas or { 0.1, 0.3, 0.5 }) do
  add("bliss", ("BLISS, α = %g"):format(alpha), { alpha_shuffle = alpha, alpha_replace = alpha })
end
for _, beta in ipairs(given.betas or { 0.1, 1 }) do
  for _, radius in ipairs(given.radii or { 1, 3 }) do
    local title = ("CLAPS, ε = η = %g, β = %g"):format(radius, beta)
    add("claps", title, { epsilon = radius, eta = radius, beta = beta })
  end
end

local results = study:run { variants = variants, test = task.valid }
study:save(results:table { title = "On the validation pairs", also = { "updates", "perturbed" } })
study:close()

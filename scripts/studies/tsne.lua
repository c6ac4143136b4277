--- Sources and targets on a t-SNE map, trained without and with the contrastive loss.
local jo = require("jostle")
local seeds = require("jostle.study.seeds")

local POOLINGS = { claps = "CLAPS head", mean = "plain mean" }

local study = require("jostle.study").open {
  name = "tsne",
  description = "Maps the sentence vectors of validation pairs, with a panel for each variant.",
  variants = { "mle", "claps" },
  arguments = {
    { "--pairs N", "validation pairs on the map", jo.options.integer(200, 1) },
    { "--labels N", "pairs whose text is shown", jo.options.integer(4, 0) },
    { "--perturbed", "also show imposters and distant targets" },
  },
}
local sample = study.task.valid:take(study.given.pairs)

-- Every panel labels the same pairs: the shortest, whose text is then whole.
local function shortest_pairs()
  local lengths, numbers = {}, {}
  for i = 1, sample:size() do
    lengths[i], numbers[i] = #sample:get(i).source + #sample:get(i).target, i
  end
  table.sort(numbers, function(a, b)
    return lengths[a] < lengths[b] or lengths[a] == lengths[b] and a < b
  end)
  return { unpack(numbers, 1, math.min(study.given.labels, #numbers)) }
end

local results = study:run { metrics = { study.task.metrics[1] } }
local metric = results.metrics[1]
local embedding = { perturbed = study.given.perturbed }
if embedding.perturbed then
  embedding.epsilon, embedding.eta = study.task.claps.epsilon, study.task.claps.eta
end

local panels, rows, baseline = {}, {}, nil
for i, variant in ipairs(results.rows) do
  local retrieval, scores, first = {}, {}, nil
  for _, run in ipairs(results.of_variant[variant.variant]) do
    scores[run.seed] = run.scores.clean[metric.name]
    if run.trained then
      local embedded = jo.embed(results:model(run.variant, run.seed), sample, embedding)
      retrieval[run.seed], first = 100 * embedded.retrieval, first or embedded
    end
  end
  baseline = baseline or { retrieval = retrieval, scores = scores }
  rows[i] = { variant = variant.title, pooling = first and POOLINGS[first.pooling] }
  rows[i].score = seeds.cell(scores, baseline.scores, study.seeds)
  rows[i].retrieval = seeds.cell(retrieval, baseline.retrieval, study.seeds)
  local look = { title = variant.title, labels = shortest_pairs(), width = 380, height = 330 }
  panels[#panels + 1] = first and jo.plot.tsne(first, look)
end

study:save(jo.table {
  title = ("Source-to-target retrieval among %d validation pairs"):format(sample:size()),
  columns = {
    "variant",
    "pooling",
    { key = "retrieval", title = "found (%)", format = "%.1f" },
    { key = "score", title = "test " .. metric.title, format = "%.1f" },
  },
  rows = rows,
  notes = { "The figure shows each variant's first seed.", unpack(seeds.notes(results)) },
})
if panels[1] then study:save(jo.plot.panels(panels)) end
study:close()

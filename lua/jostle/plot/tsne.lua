local Figure = require("jostle.plot.figure")
local errors = require("jostle.errors")
local options = require("jostle.options")
local projection = require("jostle.plot.projection")
local scatter = require("jostle.plot.scatter")

local WHERE = "jo.plot.tsne"
local MAX_LABELS = 100
local PAIR = options.integer(nil, 1)
local PAIRS = options.list(PAIR)
local SIDE = options.one_of(nil, options.sorted_keys(scatter.SIDES))
local POOLINGS = { claps = "CLAPS head", mean = "mean pooling" }

local SPEC = options.merge(projection.TSNE_OPTIONS, Figure.OPTIONS, {
  title = options.string("t-SNE of sentence vectors"),
  labels = options.either(
    options.integer(nil, 0, MAX_LABELS),
    options.rule("a list of up to 100 pair numbers, or false", function(value)
      return type(value) == "boolean" or PAIRS.accepts(value) and #value <= MAX_LABELS
    end)
  ),
})

-- A copy, so that the figure does not change with its embedding. Also the set of pair numbers.
local function read_points(embedding, count)
  local given = options.argument(WHERE, "points", embedding.points, options.list(options.table()))
  errors.check(#given == count, "%s: %d vectors but %d points", WHERE, count, #given)
  local points, known = {}, {}
  for i, point in ipairs(given) do
    local function field(name, rule)
      return options.argument(WHERE, ("points[%d].%s"):format(i, name), point[name], rule)
    end
    points[i] = {
      pair = field("pair", PAIR),
      side = field("side", SIDE),
      text = field("text", options.string()),
    }
    known[point.pair] = true
  end
  return points, known
end

local function counted(count, noun)
  return ("%d %s%s"):format(count, noun, count == 1 and "" or "s")
end

local function describe(embedding, pair_count)
  local pooling_rule = options.one_of(nil, options.sorted_keys(POOLINGS))
  local pooling = options.value(WHERE, "pooling", embedding.pooling, pooling_rule)
  local retrieval = options.value(WHERE, "retrieval", embedding.retrieval, options.fraction())
  local parts = { counted(pair_count, "pair"), POOLINGS[pooling] }
  if retrieval then parts[#parts + 1] = ("retrieval accuracy %.1f%%"):format(100 * retrieval) end
  return table.concat(parts, " · ")
end

local function label_request(given, known)
  if type(given) == "boolean" then return not given and 0 or nil end
  if type(given) ~= "table" then
    errors.check((given or 0) == 0 or next(known), "%s: bare vectors have no text to label", WHERE)
    return given
  end
  local numbers, seen = {}, {}
  for _, number in ipairs(given) do
    errors.check(known[number], "%s: labels names pair %d, which is not there", WHERE, number)
    if not seen[number] then numbers[#numbers + 1] = number end
    seen[number] = true
  end
  return numbers
end

---@class jo.TsnePlotOptions: jo.TsneOptions
---@field title? string
---@field labels? integer|integer[]|boolean how many pairs to label, or which
---@field width? number in points
---@field height? number

--- A t-SNE map of what `jo.embed` gives, or of bare vectors [n, d].
---
---     jo.plot.tsne(jo.embed(model, valid:take(200)), { labels = 4 }):save("tsne.png")
---@param embedding any
---@param given? jo.TsnePlotOptions
---@return jo.Figure
local function plot_tsne(embedding, given)
  local settings = options.read(WHERE, given, SPEC)
  local bare = type(embedding) ~= "table" or embedding.vectors == nil
  local vectors = projection.read(WHERE, (bare and { vectors = embedding } or embedding).vectors)
  local count = vectors.count
  local points, known, subtitle = {}, {}, counted(count, "point")
  if bare then
    for i = 1, count do
      points[i] = {}
    end
  else
    points, known = read_points(embedding, count)
    subtitle = describe(embedding, #options.sorted_keys(known))
  end
  local request = label_request(settings.labels, known)
  local coordinates = projection.tsne(vectors, settings)
  local panel = {
    subtitle = subtitle,
    legend = scatter.legend(points),
    draw = function(canvas, frame)
      scatter.draw(canvas, frame, coordinates, points, request)
    end,
  }
  return Figure.single(WHERE, panel, settings, { width = 520, height = 400 })
end

return plot_tsne

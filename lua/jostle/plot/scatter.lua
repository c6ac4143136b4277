--- Draws a two-dimensional map of sentences: pairs by colour, sides by marker.
local labels = require("jostle.plot.labels")
local log = require("jostle.log")
local style = require("jostle.plot.style")

local scatter = {}

local function entry(rank, marker, text)
  local function sample(canvas, x, y)
    style.MARKERS[marker](canvas, x, y, 3, style.FAINT_INK)
  end
  return { rank = rank, marker = marker, text = text, sample = sample }
end

scatter.SIDES = {
  source = entry(1, "dot", "Source"),
  target = entry(2, "square", "Target"),
  imposter = entry(3, "cross", "Imposter"),
  distant = entry(4, "triangle", "Distant target"),
}
local LINK = entry(5, "line", "Same pair (colours repeat)")

local USUAL_LABELS, FRAME_SHARE, HIGHLIGHT = 6, 0.88, 1.5
local LINK_SAMPLE_GAP = 50

---@class jo.Point
---@field pair? integer
---@field side? string
---@field text? string

-- Directions on such a map mean nothing, so its long axis is laid along the frame's.
local function turned(coordinates, frame)
  local mean_x, mean_y, lean, skew = 0, 0, 0, 0
  for _, xy in ipairs(coordinates) do
    mean_x, mean_y = mean_x + xy[1] / #coordinates, mean_y + xy[2] / #coordinates
  end
  for _, xy in ipairs(coordinates) do
    local x, y = xy[1] - mean_x, xy[2] - mean_y
    lean, skew = lean + x * x - y * y, skew + 2 * x * y
  end
  local angle = math.atan2(skew, lean) / 2 + (frame.height > frame.width and math.pi / 2 or 0)
  local cos, sin, xs, ys = math.cos(angle), math.sin(angle), {}, {}
  for i, xy in ipairs(coordinates) do
    xs[i], ys[i] = cos * xy[1] + sin * xy[2], cos * xy[2] - sin * xy[1]
  end
  return xs, ys
end

local function middle_and_span(values)
  local low, high = math.huge, -math.huge
  for _, value in ipairs(values) do
    low, high = math.min(low, value), math.max(high, value)
  end
  return (low + high) / 2, math.max(high - low, 1e-30)
end

-- One scale for both axes keeps the map's shapes.
local function spots_in(frame, coordinates, points)
  local xs, ys = turned(coordinates, frame)
  local middle_x, span_x = middle_and_span(xs)
  local middle_y, span_y = middle_and_span(ys)
  local scale = FRAME_SHARE * math.min(frame.width / span_x, frame.height / span_y)
  local spots = {}
  for i, point in ipairs(points) do
    spots[i] = {
      x = frame.x + frame.width / 2 + scale * (xs[i] - middle_x),
      y = frame.y + frame.height / 2 + scale * (ys[i] - middle_y),
      point = point,
    }
  end
  return spots
end

local function text_of(spot)
  return spot.point.text:find("%S") and spot.point.text or "(empty)"
end

-- Each pair is also its own label: the source's text over the target's.
local function group_pairs(spots)
  local list, by_number = {}, {}
  for _, spot in ipairs(spots) do
    local number = spot.point.pair
    if number then
      if not by_number[number] then
        by_number[number] = { spots = {}, lines = {}, colour = style.colour(number) }
        list[#list + 1] = by_number[number]
      end
      by_number[number][spot.point.side] = spot
      table.insert(by_number[number].spots, spot)
    end
  end
  for i, pair in ipairs(list) do
    pair.anchor = pair.source or pair.target or pair.spots[1]
    pair.lines[1] = text_of(pair.anchor)
    if pair.source and pair.target then
      pair.lines[2] = text_of(pair.target)
      -- Where the languages lie apart, each cloud then takes some of the labels.
      if i % 2 == 0 then pair.anchor = pair.target end
    end
  end
  return list, by_number
end

-- What labels should not hide: the points, and spots along the longer links.
local function obstacles_of(spots, list)
  local obstacles = table.move(spots, 1, #spots, 1, {})
  for _, pair in ipairs(list) do
    local from, to = pair.source or pair.anchor, pair.target or pair.anchor
    local dx, dy = to.x - from.x, to.y - from.y
    local steps = math.floor(math.sqrt(dx * dx + dy * dy) / LINK_SAMPLE_GAP)
    for step = 1, steps - 1 do
      obstacles[#obstacles + 1] = { x = from.x + dx * step / steps, y = from.y + dy * step / steps }
    end
  end
  return obstacles
end

local function draw_link(canvas, pair, opacity, line_width)
  if not (pair.source and pair.target) then return end
  canvas:line(
    { pair.source.x, pair.source.y, pair.target.x, pair.target.y },
    { stroke = pair.colour, opacity = opacity, line_width = line_width }
  )
end

local function draw_spot(canvas, spot, size)
  local marker = scatter.SIDES[spot.point.side or "source"].marker
  style.MARKERS[marker](canvas, spot.x, spot.y, size, style.colour(spot.point.pair or 1))
end

local function labels_wanted(request, list, by_number)
  if type(request) ~= "table" then return labels.spread(list, request or USUAL_LABELS) end
  local wanted = {}
  for i, number in ipairs(request) do
    wanted[i] = by_number[number]
  end
  return wanted
end

--- The legend entries that `points` call for.
---@param points jo.Point[]
---@return jo.LegendEntry[]
function scatter.legend(points)
  local entries, seen = {}, {}
  for _, point in ipairs(points) do
    if point.side and not seen[point.side] then
      entries[#entries + 1], seen[point.side] = scatter.SIDES[point.side], true
    end
  end
  if seen.source and seen.target then entries[#entries + 1] = LINK end
  return entries
end

---@param canvas jo.Canvas
---@param frame jo.Box
---@param coordinates number[][]
---@param points jo.Point[]
---@param request? integer|integer[] how many pairs to label, or which
function scatter.draw(canvas, frame, coordinates, points, request)
  canvas:rectangle(frame, { stroke = style.RULE, line_width = 0.6 })
  local spots = spots_in(frame, coordinates, points)
  local list, by_number = group_pairs(spots)
  local wanted = labels_wanted(request, list, by_number)
  local placed = labels.place(canvas, wanted, obstacles_of(spots, list), frame)
  if request and #placed < #wanted then
    log.warn("only %d of %d labels fit the plot; raise its width and height", #placed, #wanted)
  end
  local labelled = {}
  for _, item in ipairs(placed) do
    labelled[item.label] = true
  end

  -- Crowded plots get smaller markers and fainter lines.
  local room = math.sqrt(frame.width * frame.height / #spots)
  local size = math.max(1.2, math.min(0.12 * room, 3))
  for _, pair in ipairs(list) do
    draw_link(canvas, pair, math.min(0.6, 3 / math.sqrt(#list)), 0.5)
  end
  labels.draw_leaders(canvas, placed)
  for _, spot in ipairs(spots) do
    if not labelled[by_number[spot.point.pair]] then draw_spot(canvas, spot, size) end
  end
  for _, item in ipairs(placed) do
    draw_link(canvas, item.label, 0.9, 0.9)
    for _, spot in ipairs(item.label.spots) do
      draw_spot(canvas, spot, HIGHLIGHT * size)
    end
  end
  labels.draw_boxes(canvas, placed)
end

return scatter

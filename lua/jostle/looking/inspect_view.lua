--- How inspected rows are shown: a block for each pair, and the means for each radius.
local changes = require("jostle.looking.changes")
local new_table = require("jostle.table")

local view = {
  title = "Imposters and distant targets",
  headings = { "log p", "cosine", "step" },
  notes = {
    "Marked: what the prediction and the forced reading change of the reference, and what the "
      .. "imposter and the distant target change of the forced reading. ∅ is a gap.",
  },
  columns = {},
}

local COLUMNS = "index source reference prediction forced imposter distant epsilon eta logp "
  .. "imposter_logp distant_logp cosine imposter_cosine distant_cosine step_ratio "
  .. "distant_step_ratio imposter_changed distant_changed"
for column in COLUMNS:gmatch("%S+") do
  table.insert(view.columns, column)
end

local KINDS = {
  { name = "imposter", label = "imposter ε=%g", radius = "epsilon", ratio = "step_ratio" },
  { name = "distant", label = "distant η=%g", radius = "eta", ratio = "distant_step_ratio" },
}

--- The rows that share a key, in order of first appearance.
local function grouped(rows, key_of)
  local groups, by_key = {}, {}
  for _, row in ipairs(rows) do
    local key = key_of(row)
    if not by_key[key] then
      by_key[key] = {}
      groups[#groups + 1] = by_key[key]
    end
    table.insert(by_key[key], row)
  end
  return groups
end

--- Calls `visit(kind, label, rows)` for each radius of the imposter, and then of the distant target.
local function each_radius(rows, visit)
  for _, kind in ipairs(KINDS) do
    local function radius_of(row)
      return row[kind.radius]
    end
    for _, group in ipairs(grouped(rows, radius_of)) do
      visit(kind, kind.label:format(radius_of(group[1])), group)
    end
  end
end

function view.groups(rows)
  return grouped(rows, function(row)
    return table.concat({ row.index, row.source, row.reference }, "\0")
  end)
end

local function figures(logp, cosine, ratio)
  return { ("%.2f"):format(logp), ("%.3f"):format(cosine), ratio and ("%.2f"):format(ratio) }
end

function view.block(rows)
  local first = rows[1]
  local lines = {
    { label = "source", spans = { { text = first.source } } },
    { label = "reference", spans = { { text = first.reference } } },
    { label = "prediction", spans = changes.spans(first.prediction, first.reference) },
    {
      label = "forced",
      spans = changes.spans(first.forced, first.reference),
      figures = figures(first.logp, first.cosine),
    },
  }
  each_radius(rows, function(kind, label, group)
    local row, name = group[1], kind.name
    lines[#lines + 1] = {
      label = label,
      spans = changes.spans(row[name], row.forced),
      figures = figures(row[name .. "_logp"], row[name .. "_cosine"], row[kind.ratio]),
    }
  end)
  return lines
end

local function mean(rows, field)
  local sum = 0
  for _, row in ipairs(rows) do
    sum = sum + row[field]
  end
  return sum / #rows
end

--- The means over the pairs, for each radius.
---@param rows jo.InspectedRow[]
---@return jo.Table
function view.summary(rows)
  local means = { { states = "forced", logp = mean(rows, "logp"), cosine = mean(rows, "cosine") } }
  each_radius(rows, function(kind, label, group)
    means[#means + 1] = {
      states = label,
      radius = group[1][kind.radius],
      logp = mean(group, kind.name .. "_logp"),
      cosine = mean(group, kind.name .. "_cosine"),
      step_ratio = mean(group, kind.ratio),
      changed = mean(group, kind.name .. "_changed"),
    }
  end)
  return new_table {
    rows = means,
    columns = {
      { key = "states", title = "mean" },
      { key = "logp", title = "log p", format = "%.2f" },
      { key = "cosine", format = "%.3f" },
      { key = "step_ratio", title = "step", format = "%.2f" },
      { key = "changed", title = "share changed", format = "%.2f" },
    },
  }
end

return view

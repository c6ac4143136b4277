local jo = require("jostle")
local mistake = require("tests.support.mistakes")
local numbers = require("tests.support.numbers")
local render = require("tests.support.page")
local toy = require("tests.support.toy")
local warnings = require("tests.support.warnings")

local NAN, X, Y = 0 / 0, 1, 2
local BLUE, ORANGE, INK = 0x0072b2, 0xe69f00, 0x1a1a1a

-- Every other coordinate of a line or polygon, read off an axis.
local function along(axis, ruler, call)
  local values = {}
  for i = axis, #call[1], 2 do
    values[#values + 1] = ruler(call[1][i])
  end
  return values
end

local function strokes(page, colour)
  return page:painted("line", { stroke = colour, line_width = 1.4 })
end

describe("jo.plot.curves", function()
  local runs = { { 10, 24, 33 }, { 14, 20, 30 }, { 12, 28, 39 } }

  it("puts the mean of runs, and each kind of band, where the ticks say", function()
    local root = math.sqrt(21)
    local bands = {
      deviation = { 14, 28, 34 + root, 34 - root, 20, 10 },
      error = { 12 + 2 / 3 ^ 0.5, 24 + 4 / 3 ^ 0.5, 34 + 7 ^ 0.5, 34 - 7 ^ 0.5, 24 - 4 / 3 ^ 0.5 },
      range = { 14, 28, 39, 30, 20, 10 },
    }
    bands.error[6] = 12 - 2 / 3 ^ 0.5
    for band, outline in pairs(bands) do
      local page = render(jo.plot.curves({ { x = { 0, 2, 8 }, runs = runs } }, { band = band }))
      local across, up = page:ruler(X, "0", "8"), page:ruler(Y, "10", "30")
      numbers.close({ 0, 2, 8 }, along(X, across, strokes(page, BLUE)[1]))
      numbers.close({ 12, 24, 34 }, along(Y, up, strokes(page, BLUE)[1]))
      numbers.close(outline, along(Y, up, page:painted("polygon", { opacity = 0.18 })[1]))
      assert.equal(1, #page:texts(band .. " of 3 runs"))
    end
  end)

  it("spaces a log scale by ratios", function()
    local page = render(jo.plot.curves({ { y = { 1, 10, 1000 } } }, { y_scale = "log" }))
    local ys = along(Y, tonumber, strokes(page, BLUE)[1])
    numbers.close(2 * (ys[2] - ys[1]), ys[3] - ys[2])
    numbers.close(ys[2], (select(Y, page:place("10"))))
    local widest = jo.plot.curves({ { y = { 1e-149, 1e149 } } }, { y_scale = "log" })
    assert.is_true(#render(widest):texts("^10") >= 3)
  end)

  it("leaves a gap for what is not finite, and says how many", function()
    local lines, figure = warnings(jo.plot.curves, { { y = { 1, 2, NAN, 4, 5, math.huge, 7 } } })
    assert.matches("left out 2 of 7 values", lines[1])
    local lengths = {}
    for i, call in ipairs(strokes(render(figure), BLUE)) do
      lengths[i] = #call[1] / 2
    end
    assert.same({ 2, 2, 1 }, lengths)
    local _, banded =
      warnings(jo.plot.curves, { { runs = { { 10, 20 }, { 30, NAN }, { 20, 40 } } } })
    local page = render(banded)
    numbers.close({ 20, 30 }, along(Y, page:ruler(Y, "10", "40"), strokes(page, BLUE)[1]))
    assert.equal(1, #page:texts("of 2 to 3 runs"))
    assert.matches("of 1 to 3 runs", tostring(jo.plot.curves { { runs = runs }, { y = { 1 } } }))
  end)

  it("thins a long curve, and keeps its lone spike", function()
    local y = {}
    for i = 1, 20000 do
      y[i] = i == 12345 and 50 or i % 7
    end
    local page = render(jo.plot.curves { { y = y } })
    local drawn = along(Y, page:ruler(Y, "10", "50"), strokes(page, BLUE)[1])
    assert.is_true(#drawn < 1500)
    numbers.close(50, math.max(unpack(drawn)))
  end)

  it("keeps its legend under the frame, however many entries it has", function()
    local many = {}
    for i = 1, 28 do
      many[i] = { name = "a rather long name, number " .. i, y = { 1, i } }
    end
    local figure = jo.plot.curves(many, { x_label = "Rate" })
    local page = render(figure)
    local _, label = page:place("Rate")
    for _, item in ipairs(many) do
      local x, y = page:place(item.name)
      assert.is_true(x > 0 and y > label + 12 and y < figure.height)
    end
    mistake("the legend takes", jo.plot.curves, many, { height = 200 })
  end)

  it("takes tensors, ranges and formats", function()
    local given = { y_range = { 0, 1 }, y_format = "%.1f!", x_format = string.char }
    local page = render(jo.plot.curves({ { x = { 65, 66 }, y = jo.tensor { 0.4, 0.5 } } }, given))
    assert.same({ "0.0!", "0.2!", "0.4!", "0.6!", "0.8!", "1.0!", "A", "B" }, page:texts())
  end)

  it("names the cause of each mistake", function()
    mistake("nothing to draw: the list is empty", jo.plot.curves, {})
    mistake("nothing to draw: there are no values", jo.plot.curves, { { y = {} } })
    mistake("the values are NaN or infinite", jo.plot.curves, { { y = { NAN } } })
    mistake("not positive", jo.plot.curves, { { y = { 0, -1 } } }, { y_scale = "log" })
    mistake("a table for each curve", jo.plot.curves, { 1, 2, 3 })
    mistake("curve 1: y has 1 values, but x has 2", jo.plot.curves, { { x = { 1, 2 }, y = { 1 } } })
    mistake(
      "run 2 has 1 values, but run 1 has 2",
      jo.plot.curves,
      { { runs = { { 1, 2 }, { 1 } } } }
    )
    mistake("fields of curve 1 by name: name, runs, x, y", jo.plot.curves, { { 1, 2, 3 } })
    mistake("needs either y or runs", jo.plot.curves, { { name = "a" } })
    mistake("y must be a list of numbers", jo.plot.curves, { { y = { 1, nil, 3 } } })
    mistake('did you mean "x_label"', jo.plot.curves, { { y = { 1 } } }, { xlabel = "" })
    mistake("y_range must be", jo.plot.curves, { { y = { 1 } } }, { y_range = { 2, 1 } })
  end)
end)

describe("jo.plot.bars", function()
  it("stands each mean on zero, with its deviation and its number", function()
    local bars = { { name = "a", values = { 10, 20, 30 } }, { name = "b", value = -12.5 } }
    local page = render(jo.plot.bars(bars))
    local up, drawn = page:ruler(Y, "0", "30"), page:painted("rectangle", { fill = BLUE })
    for i, value in ipairs { 20, -12.5 } do
      local box = drawn[i][1]
      numbers.close({ value, 0 }, { up(box.y), up(box.y + box.height) })
      numbers.close((page:place(bars[i].name)), box.x + box.width / 2)
    end
    local whisker = page:painted("line", { stroke = INK, line_width = 0.8 })[1]
    numbers.close({ 30, 30, 30, 10, 10, 10 }, along(Y, up, whisker))
    assert.same({ "20.0", "−12.5" }, page:texts("%."))
  end)

  it("colours by name within groups", function()
    local page = render(jo.plot.bars {
      { name = "a", group = "G", value = 10 },
      { name = "b", group = "G", value = 20 },
      { name = "b", group = "H", value = 30 },
    })
    local up, orange = page:ruler(Y, "0", "5"), page:painted("rectangle", { fill = ORANGE })
    numbers.close({ 20, 30 }, { up(orange[2][1].y), up(orange[3][1].y) }) -- after the legend's
    assert.is_true(orange[3][1].x > page:place("H"))
  end)

  it("slants names that would touch, and marks a missing value", function()
    local bars = {}
    for i = 1, 6 do
      bars[i] = { name = "a long name, " .. i, value = i == 2 and NAN or i }
    end
    local page = render(select(2, warnings(jo.plot.bars, bars)))
    assert.same({ "n/a" }, page:texts("n/a"))
    for _, call in ipairs(page.text) do
      assert.equal(call[1]:find("long") and 40 or nil, call[6].degrees)
    end
  end)

  it("names the cause of each mistake", function()
    local grouped = { name = "a", group = "G", value = 1 }
    mistake("either value", jo.plot.bars, { { name = "a" } })
    mistake("bar 1: name must be", jo.plot.bars, { { value = 1 } })
    mistake('"a" is twice in the group "G"', jo.plot.bars, { grouped, grouped })
    mistake("give one to all or to none", jo.plot.bars, { grouped, { name = "b", value = 1 } })
  end)
end)

describe("jo.plot.boxes", function()
  it("draws the quartiles, whiskers, outliers and baseline", function()
    local values = { 60, -20 }
    for value = 1, 20 do
      values[#values + 1] = value
    end
    local page = render(jo.plot.boxes({ { name = "a", values = values } }, { baseline = 70 }))
    local up, pen = page:ruler(Y, "0", "60"), { stroke = BLUE }
    local box, whiskers = page:painted("rectangle", pen)[1][1], page:painted("line", pen)
    -- Of 22 sorted values, the quartiles are at places 6.25, 11.5 and 16.75.
    numbers.close({ 15.75, 5.25 }, { up(box.y), up(box.y + box.height) })
    numbers.close({ 10.5, 10.5 }, along(Y, up, page:painted("line", { line_width = 1.5 })[1]))
    numbers.close({ 1, 20 }, { along(Y, up, whiskers[1])[2], along(Y, up, whiskers[2])[2] })
    assert.equal(2, #page.circle)
    numbers.close({ -20, 60 }, { up(page.circle[1][2]), up(page.circle[2][2]) })
    numbers.close({ 70, 70 }, along(Y, up, page:painted("line", { line_width = 0.9 })[2]))
  end)
end)

describe("every chart", function()
  it(
    "draws one value, equal values and extreme ones on the page, with ticks that differ",
    function()
      local cases =
        { { 0 }, { 5 }, { 3, 3, 3 }, { 1, 1 + 2 ^ -52 }, { -1e140, 1e140 }, { 1e-300, 0 } }
      for _, values in ipairs(cases) do
        local item = { { name = "a", values = values } }
        local curve = jo.plot.curves { { x = values, y = values } }
        for _, figure in ipairs { curve, jo.plot.bars(item), jo.plot.boxes(item) } do
          local page, levels = render(figure), {}
          for _, call in ipairs(page.text) do
            if call[6] and call[6].across == 1 then
              assert.not_equal(levels[#levels], call[1])
              levels[#levels + 1] = call[1]
            end
          end
          assert.is_true(#levels >= 2)
          for _, call in ipairs(page.polygon) do
            for _, place in ipairs(call[1]) do
              assert.is_true(place >= 0 and place <= figure.width + 1)
            end
          end
        end
      end
    end
  )

  it("has one colour for a name in all panels, nested ones too", function()
    local first = jo.plot.curves { { name = "a", y = { 1, 2 } }, { name = "b", y = { 2, 1 } } }
    local second = jo.plot.curves { { name = "b", y = { 1, 2 } } }
    local nested = jo.plot.panels({ second, jo.plot.curves { { y = { 1, 2 } } } }, { title = "In" })
    local page = render(jo.plot.panels({ first, nested }, { columns = 1 }))
    assert.same({ "a", "b", "In" }, page:texts("%a"))
    assert.same({ 2, 3 }, { #strokes(page, BLUE), #strokes(page, ORANGE) }) -- one in the legend
  end)
end)

describe("jo.plot.training", function()
  local function run_of(updates, loss_at, valid)
    local history = {}
    for step = 1, updates do
      history[step] = { step = step, loss = loss_at(step), valid_loss = valid[step] }
    end
    return { history = history }
  end

  it("averages a long run's updates, and says so", function()
    local page = render(jo.plot.training(run_of(1000, tonumber, { [500] = 700, [1000] = 300 })))
    local up = page:ruler(Y, "200", "800")
    local losses = along(Y, up, strokes(page, BLUE)[2])
    numbers.close({ 200, 3, 998 }, { #losses, losses[1], losses[200] })
    numbers.close({ 700, 300 }, along(Y, up, strokes(page, ORANGE)[2]))
    assert.same({ "Training loss", "Validation loss", "means of 5 updates" }, page:texts("%a %w"))
  end)

  it("joins the nth validations of seeds, wherever they fall", function()
    local one = run_of(41, tonumber, { [19] = 100, [41] = 300 })
    local two = run_of(40, tonumber, { [21] = 200, [39] = 500 })
    local page = render(jo.plot.training({ mle = { one, two } }, { values = "valid_loss" }))
    local line = strokes(page, BLUE)[2]
    numbers.close({ 20, 40 }, along(X, page:ruler(X, "0", "40"), line))
    numbers.close({ 150, 400 }, along(Y, page:ruler(Y, "100", "400"), line))
  end)

  it("draws a run's folder as it draws the run", function()
    toy.in_folder(function(dir)
      local run = toy.train { dir = dir, valid = toy.corpus(4), valid_every = 2 }
      local given = { values = { "nll", { "loss", "valid_loss" } } }
      local png = jo.plot.training(run, given):display()["image/png"]
      assert.is_true(png == jo.plot.training(dir, given):display()["image/png"])
      local page = render(jo.plot.training { run, { name = "again", run = dir } })
      assert.same({ dir, "again" }, { unpack(page:texts(), 1, 2) })
      mistake('no "los"; did you mean "loss"', jo.plot.training, run, { values = "los" })
      mistake("holds no run", jo.plot.training, dir .. "/absent")
    end)
    mistake("there has been no update", jo.plot.training, { history = {} })
    mistake("must be a run or a run's folder", jo.plot.training, 3)
  end)
end)

-- Several processes against one that takes all their micro-batches.
local launcher = require("tests.mpi.launcher")
local shell = require("tests.support.shell")

local TOLERANCE = 1e-5

local function norm(values)
  local sum = 0
  for _, value in ipairs(values) do
    sum = sum + value ^ 2
  end
  return math.sqrt(sum)
end

-- A tensor's error is over its norm. Some gradients are zero but for rounding, as that of a key's
-- bias is, so a hundredth of the whole gradient's norm is the least that it is taken over.
local function assert_same_gradients(expected, actual)
  assert.equal(#expected.gradients, #actual.gradients)
  for update, gradients in ipairs(expected.gradients) do
    local floor = expected.history[update].grad_norm / 100
    for name, values in pairs(gradients) do
      local gaps = {}
      for i, value in ipairs(values) do
        gaps[i] = actual.gradients[update][name][i] - value
      end
      local bound = TOLERANCE * math.max(norm(values), floor)
      assert(
        norm(gaps) <= bound,
        ("update %d, %s: %g > %g"):format(update, name, norm(gaps), bound)
      )
    end
  end
end

local function assert_same_history(expected, actual, exception)
  for update, row in ipairs(expected.history) do
    for name, value in pairs(row) do
      local gap = math.abs(actual.history[update][name] - value)
      assert(name == exception or gap <= TOLERANCE * math.max(1, math.abs(value)), name)
    end
  end
end

for _, split in ipairs { { count = 2, batches = 2 }, { count = 3, batches = 6 } } do
  describe(
    ("%d processes, against one with accumulate = %d"):format(split.count, split.batches),
    function()
      local one, several
      lazy_setup(function()
        local folder = shell.folder()
        one = launcher.result(folder, 1, "gradients", split.batches)
        several = launcher.result(folder, split.count, "gradients", split.batches)
        folder:remove()
      end)

      for case, what in pairs {
        methods = "with dropout, BLISS and CLAPS",
        fickle = "when their tapes differ",
        summed = "for terms that are not averaged, and with frozen parameters",
        remembering = "for an ingredient that samples and remembers",
      } do
        it("give the same gradients and history " .. what, function()
          assert.equal(math.ceil(7 / split.batches), #one[case].gradients)
          assert.is_true(one[case].history[2].grad_norm > 0)
          assert_same_gradients(one[case], several[case])
          assert_same_history(one[case], several[case])
        end)
      end

      it("send most buckets while backward still runs", function()
        assert.is_true(several.methods.buckets > 10)
        assert.is_true(several.methods.early >= several.methods.buckets - 2)
      end)

      for _, case in ipairs { "pooled", "pooled_without_positive" } do
        it("give the gradients of one large batch with all_processes: " .. case, function()
          assert_same_gradients(one[case], several[case])
          assert_same_history(one[case], several[case], "claps.accuracy")
        end)
      end
    end
  )
end

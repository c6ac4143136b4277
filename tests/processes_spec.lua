-- What needs no MPI: one process, a launcher without the plug-in, and the Slurm script. The rest is
-- in tests/mpi, which `make test-mpi` runs.
local jo = require("jostle")
local lfs = require("lfs")
local shell = require("tests.support.shell")

describe("processes", function()
  local folder
  before_each(function()
    folder = shell.folder()
  end)
  after_each(function()
    folder:remove()
  end)

  it("are one without a launcher", function()
    assert.same({ 1, 0 }, { jo.processes.count(), jo.processes.rank() })
    assert.equal(3, jo.processes.first(math.max, 2, 3))
    assert.is_nil(jo.processes.others(jo.zeros(2, 3)))
  end)

  local WITHOUT_PLUGIN = " JOSTLE_MPI_PLUGIN=./none.so jostle -e 'print(jo.processes.count())'"

  for _, variable in ipairs { "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS" } do
    it("refuse to run without the plug-in, given " .. variable, function()
      local ran = folder:run(variable .. "=4" .. WITHOUT_PLUGIN)
      assert.same({ 1, "" }, { ran.status, ran.out })
      assert.matches("^jostle: this is one of 4 processes, and the MPI plug%-in [^\n]+\n$", ran.err)
    end)
  end

  it("need no plug-in as one task, in a batch script, or when told to run alone", function()
    for _, setting in ipairs {
      "SLURM_STEP_NUM_TASKS=1",
      "SLURM_NTASKS=4",
      "PMI_SIZE=4 JOSTLE_ALONE=1",
    } do
      assert.same({ status = 0, out = "1\n", err = "" }, folder:run(setting .. WITHOUT_PLUGIN))
    end
  end)

  -- Stand-ins for Slurm's commands note how they are called. `step` is what srun then does.
  local function batch_job(step)
    folder:write("srun", '#!/bin/sh\nshift 3; echo "srun $*" >>calls; echo $$ >step\n' .. step)
    folder:write("scancel", '#!/bin/sh\necho "scancel $*" >>calls; kill -TERM "$(cat step)"')
    folder:write("scontrol", '#!/bin/sh\necho "scontrol $*" >>calls')
    local command = "chmod +x srun scancel scontrol; PATH=.:$PATH SLURM_JOB_ID=7 %s 'a b.lua'"
    local ran = folder:run(command:format(shell.quote(lfs.currentdir() .. "/scripts/slurm.sh")))
    return { ran.status, folder:read("calls") }
  end

  local WARNED = "kill -USR1 $PPID; for i in $(seq 400); do sleep 0.05; done"

  it("are stopped before Slurm's limit, and requeued once they have saved", function()
    assert.same(
      { 0, "srun jostle a b.lua\nscancel --signal=TERM 7\nsaved\nscontrol requeue 7\n" },
      batch_job("trap 'sleep 0.1; echo saved >>calls; exit 143' TERM; " .. WARNED)
    )
  end)

  it("are not requeued if they finish just in time", function()
    local calls = "srun jostle a b.lua\nscancel --signal=TERM 7\n"
    assert.same({ 0, calls }, batch_job("trap 'exit 0' TERM; " .. WARNED))
  end)

  it("are not requeued after a failure", function()
    assert.same({ 3, "srun jostle a b.lua\n" }, batch_job("exit 3"))
  end)
end)

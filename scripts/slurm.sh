#!/bin/bash
# Runs jostle under Slurm, saves before the time limit, and queues itself again until it is done:
#
#     sbatch scripts/slurm.sh train.lua
#     sbatch --nodes=8 --time=12:00:00 scripts/slurm.sh task translation --dir runs/wmt
#
# The run needs a dir that every node sees. The 300 seconds must cover an update and a checkpoint.
#SBATCH --job-name=jostle
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=8
#SBATCH --gpus-per-node=8
#SBATCH --cpus-per-task=4
#SBATCH --time=04:00:00
#SBATCH --signal=B:USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append

# scancel signals the job's processes, and not this shell. On SIGTERM they save and end.
out_of_time=
trap 'out_of_time=yes; scancel --signal=TERM "$SLURM_JOB_ID"' USR1

# In the background, since the shell runs a trap only between commands or within wait.
srun --mpi=pmix --kill-on-bad-exit=1 --cpus-per-task="$SLURM_CPUS_PER_TASK" jostle "$@" &
step=$!
wait "$step"
status=$?
[ -n "$out_of_time" ] || exit "$status"

# The signal cut the first wait short. The job may also have finished just in time.
wait "$step" || scontrol requeue "$SLURM_JOB_ID"

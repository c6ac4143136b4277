#!/bin/sh
# Open MPI's mpirun for the tests and benchmarks: on this machine alone, through shared memory and
# the loopback interface, as any user and on any number of cores.
exec mpirun --allow-run-as-root --oversubscribe --bind-to none \
  --mca pml ob1 --mca btl self,vader --mca oob_tcp_if_include lo "$@"

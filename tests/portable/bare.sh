#!/bin/sh
# For scripts/old-host --bare: the archive's commands, where there is only glibc 2.28 and a shell.
set -eu
PATH=/opt/psched/bin:/opt/psched/libexec/psched/slurm/bin:/opt/psched/tests/bin:/bin
export PSCHED_DIR=/tmp/run PSCHED_STATE_DIR=/tmp/state
trap 'psmgr -c shutdown' EXIT

for program in /opt/psched/bin/*; do
  # A helper complains that only psched starts it. The dynamic linker fails with 127.
  "$program" --version >/dev/null 2>&1 || [ $? -lt 126 ] || echo "$program does not run"
done
for mpi in mpich openmpi; do aprun -q -n 2 "hello.$mpi"; done
apwait "$(aprun -q --detach --output detached sh -c 'echo a detached job')"
sbatch --quiet --wait --output batch --wrap 'srun sh -c "echo a step"' </dev/null
cat detached batch
psview

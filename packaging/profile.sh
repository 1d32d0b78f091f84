# shellcheck shell=sh
# A login sets PATH anew. In a job of psched's sbatch, this puts psched's srun back.
[ -z "${PSCHED_SLURM_BIN-}" ] || PATH=$PSCHED_SLURM_BIN:$PATH

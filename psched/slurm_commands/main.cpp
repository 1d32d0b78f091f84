// psched_slurm: sbatch, srun, squeue, scancel, sacct, sinfo or scontrol, by the name that it has.
#include "psched/slurm_commands/dispatch.h"

int main(int argc, char** argv) { return psched::slurm_commands::dispatch(argc, argv); }

// psched_slurm: sbatch, srun, or another of Slurm's commands, by the name that it has.
#include "psched/slurm_commands/dispatch.h"

int main(int argc, char** argv) { return psched::slurm_commands::dispatch(argc, argv); }

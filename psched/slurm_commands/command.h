// What each command gives the dispatcher, and how it speaks.
#pragma once

#include "psched/slurm_commands/options.h"

namespace psched::slurm_commands {

// The release whose formats are followed. Tools choose their options by it.
inline constexpr std::string_view kSlurmVersion = "22.05.8";

struct Command {
  std::string_view name;
  std::string_view usage;  // What follows the name, and then what it does.
  Options options;
  int (*run)(Arguments& arguments);
  Operands operands = Operands::anywhere;
  int usage_status = 1;
};

Command sacct_command();
Command sacctmgr_command();
Command salloc_command();
Command sbatch_command();
Command scancel_command();
Command scontrol_command();
Command sinfo_command();
Command squeue_command();
Command srun_command();
Command sstat_command();
Command task_command();

// Our complaints then begin with it.
void speak_as(std::string_view name);
void print(std::string_view text);
// Both on standard error.
void inform(std::string_view sentence);
void complain(std::string_view sentence);
// Prints them, each once, and forgets them.
void flush_warnings(Arguments& arguments);

}  // namespace psched::slurm_commands

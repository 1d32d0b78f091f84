// What sacct and sstat can say of a job or a step.
#pragma once

#include "psched/slurm_commands/columns.h"
#include "psched/slurm_commands/job_rows.h"

namespace psched::slurm_commands {

// Every field of Slurm's is here. Those that psched does not measure are empty.
std::span<const Field<JobRow>> accounting_fields();

// sacct's and sstat's, from --format, --parsable and the like. `usual` has the default fields.
Table<JobRow> accounting_table(Arguments& arguments, const std::string& usual);

}  // namespace psched::slurm_commands

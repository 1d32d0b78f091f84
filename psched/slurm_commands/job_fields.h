// What squeue, sacct and scontrol can say of a job.
#pragma once

#include "psched/slurm_commands/columns.h"
#include "psched/slurm_commands/job_rows.h"

namespace psched::slurm_commands {

std::span<const Field<JobRow>> queue_fields();
std::span<const Field<JobRow>> accounting_fields();
// scontrol's lines of NAME=value.
Words job_record(const JobRow& row);

}  // namespace psched::slurm_commands

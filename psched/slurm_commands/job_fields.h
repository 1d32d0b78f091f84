// What squeue and scontrol can say of a job.
#pragma once

#include "psched/slurm_commands/columns.h"
#include "psched/slurm_commands/job_rows.h"

namespace psched::slurm_commands {

std::span<const Field<JobRow>> queue_fields();
// scontrol's lines of NAME=value.
Words job_record(const JobRow& row);

// These are sacct's too.
std::string eligible(const JobRow& row);
std::string moment_or(std::optional<WallTime> when, const char* otherwise);
std::string limit_as(const JobRow& row, std::string (*format)(Duration), Duration used = {});
std::string derived_exit_code(const JobRow& row);

}  // namespace psched::slurm_commands

// Environments, as lists of NAME=value.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace psched::slurm_commands {

using Environment = std::vector<std::string>;

Environment own_environment();
std::optional<std::string> value_in(const Environment& environment, std::string_view name);
void assign(Environment& environment, std::string_view name, std::string_view value);

// What --export lets through: "ALL", "NONE", "NIL", or a list such as "ALL,A=1" or "A,B=2".
Environment exported(const Environment& environment, std::string_view choice);

// Without what describes the job that this process is in, which would mislead another job.
Environment outside_job(Environment environment);

}  // namespace psched::slurm_commands

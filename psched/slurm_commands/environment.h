// Environments, as lists of NAME=value.
#pragma once

#include <fmt/format.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace psched::slurm_commands {

using Environment = std::vector<std::string>;

Environment own_environment();
void replace_own_environment(const Environment& environment);
std::optional<std::string> value_in(const Environment& environment, std::string_view name);

// Both take several names, with blanks between them.
void assign(Environment& environment, std::string_view names, std::string_view value);
void unassign(Environment& environment, std::string_view names);
void assign(Environment& environment, std::string_view names, std::integral auto value) {
  assign(environment, names, fmt::to_string(value));
}

// Which value a variable has that is both inherited through ALL and given in the list.
enum class Precedence : unsigned char { listed, inherited };
// What --export lets through: "ALL", "NONE", "NIL", or a list such as "ALL,A=1" or "A,B=2".
Environment exported(const Environment& environment, std::string_view choice,
                     Precedence precedence = Precedence::listed);
// Whether that is only some variables, which in a batch job go over those of a login.
bool needs_login(std::string_view choice);

// Without what describes the job that this process is in, which would mislead another job.
Environment outside_job(Environment environment);

// Returns only if it fails, with the cause in errno. It searches this process's PATH.
void execute(const std::string& program, std::vector<std::string> words, Environment environment);

}  // namespace psched::slurm_commands

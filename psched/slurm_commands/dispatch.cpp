#include "psched/slurm_commands/dispatch.h"

#include <algorithm>

#include "config/spelling.h"
#include "config/version.h"
#include "psched/client/connection.h"
#include "psched/launch/common/slurm_terms.h"
#include "psched/slurm_commands/command.h"

namespace psched::slurm_commands {
namespace {

constexpr std::string_view kOwnHelp = R"(Submit and watch psched's jobs with Slurm's commands
Usage: psched_slurm COMMAND [OPTIONS] [ARGS]

Called through a link that has a command's name, it is that command.
'psched_slurm COMMAND --help' lists the command's options.

Options:
  --help     Print this help and exit
  --version  Print the version and exit

Subcommands:
  sbatch     Submit a script as a detached job
  srun       Run tasks, inside a job or outside
  salloc     Run a shell or a command as a job
  squeue     List the jobs that wait or run
  scancel    Cancel or signal jobs
  sacct      List jobs, with how they ended
  sstat      Show what a running job's steps use
  sacctmgr   List the cluster, accounts and qualities of service
  sinfo      Describe the host and its partitions
  scontrol   Show, hold, release or requeue jobs
)";

std::optional<Command> command_named(std::string_view name) {
  for (const auto make : {sacct_command, sacctmgr_command, salloc_command, sbatch_command,
                          scancel_command, scontrol_command, sinfo_command, squeue_command,
                          srun_command, sstat_command, task_command}) {
    if (Command command = make(); command.name == name) return command;
  }
  return std::nullopt;
}

int parse_and_run(Command& command, std::span<const std::string> words) {
  // In those two, -h is --noheader.
  const bool has_short_help = command.name != "squeue" && command.name != "sinfo";
  command.options.push_back(
      {has_short_help ? "-h --help --usage" : "--help --usage", "", "Print this help and exit"});
  command.options.push_back({"-V --version", "", "Print the Slurm release that it follows"});
  Arguments arguments = parse_arguments(words, command.options, command.operands);
  if (arguments.has("--help")) {
    print(fmt::format("Usage: {} {}\nThis is psched's {}, not Slurm's.\n{}", command.name,
                      command.usage, command.name, describe_options(command.options)));
    return 0;
  }
  if (arguments.has("--version")) {
    print(fmt::format("slurm {}\n", kSlurmVersion));
    return 0;
  }
  return command.run(arguments);
}

int run_command(Command command, std::span<const std::string> words) {
  speak_as(command.name);
  try {
    return parse_and_run(command, words);
  } catch (const UsageError& error) {
    complain(fmt::format("{}; see '{} --help'", error.what(), command.name));
    return command.usage_status;
  } catch (const client::Refusal& refusal) {
    complain(launch::in_slurm_terms(refusal.what()));
    return 1;
  }
}

int run_by_name(std::span<const std::string> words) {
  const std::string_view path = words.empty() ? "" : words[0].c_str();
  if (auto command = command_named(path.substr(path.rfind('/') + 1)))
    return run_command(std::move(*command), words.subspan(1));
  if (words.size() < 2) throw Error("name a command, such as sbatch; see 'psched_slurm --help'");
  if (auto command = command_named(words[1]))
    return run_command(std::move(*command), words.subspan(2));
  if (words[1] != "--help" && words[1] != "--version")
    throw Error("'{}' is not one of the commands; see 'psched_slurm --help'", excerpt(words[1]));
  print(words[1] == "--help" ? std::string(kOwnHelp) : fmt::format("psched_slurm {}\n", version()));
  return 0;
}

}  // namespace

int dispatch(int argc, char** argv) try {
  return run_by_name(Words(argv, argv + argc));
} catch (const std::exception& error) {
  complain(error.what());
  return 1;
}

}  // namespace psched::slurm_commands

#include "psched/slurm_commands/attached.h"

#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "config/spelling.h"
#include "config/text.h"
#include "psched/client/connection.h"
#include "psched/launch/common/slurm_terms.h"
#include "psched/slurm_commands/command.h"

namespace psched::slurm_commands {
namespace {

// The application is withdrawn when the process that posted it ends.
extern "C" void give_up_waiting(int /*signal*/) {
  constexpr std::string_view kWhy = "error: --immediate: Requested nodes are busy\n";
  std::ignore = write(STDERR_FILENO, kWhy.data(), kWhy.size());
  _exit(1);
}

unsigned parse_patience(std::string_view text) {
  return text.empty() ? 1 : static_cast<unsigned>(parse_integer(text, 0, INT32_MAX));
}

}  // namespace

protocol::Listing listing_for(const Arguments& arguments, const Allocation& allocation,
                              const std::string& name, std::string_view launcher) {
  protocol::Listing listing{.options = {.name = name, .queue = allocation.queue},
                            .details = details_of(arguments, allocation),
                            .is_step = launcher == "srun"};
  listing.details["launcher"] = launcher;
  listing.details["directory"] =
      std::filesystem::absolute(arguments.text("--chdir", ".")).lexically_normal();
  if (std::string& path = listing.details["directory"]; path.size() > 1 && path.ends_with('/'))
    path.pop_back();
  if (!arguments.operands.empty()) listing.details["script"] = printable(arguments.operands[0]);
  return listing;
}

launch::CommandLine prepare_launch(const Arguments& arguments, const Environment& environment,
                                   const Words& words, launch::Role role) {
  replace_own_environment(environment);
  if (arguments.has("--chdir")) {
    if (chdir(arguments.text("--chdir").c_str()) != 0)
      throw_errno("cannot work in {}", arguments.text("--chdir"));
    setenv("PWD", std::filesystem::current_path().c_str(), 1);
  }
  launch::CommandLine line =
      launch::parse_command_line(words, [](const char* name) { return std::getenv(name); });
  line.role = role;
  line.offers_mpi = role == launch::Role::tasks;
  return line;
}

int launch_attached(const Arguments& arguments, launch::CommandLine line, launch::Sponsor sponsor) {
  const std::optional<protocol::StepRequest> step = sponsor.step;
  const unsigned patience = arguments.read("--immediate", parse_patience).value_or(0);
  sponsor.on_wait = [&](Apid apid, const std::string& sentence) {
    const std::string why = launch::in_slurm_terms(sentence);
    if (patience == 1) throw client::Refusal({.text = "Requested nodes are busy: " + why});
    if (patience > 0) std::ignore = std::signal(SIGALRM, give_up_waiting);
    alarm(patience);
    if (arguments.has("--quiet")) return;
    inform(step ? fmt::format("Job {} step creation temporarily disabled, retrying ({})", step->job,
                              why)
                : fmt::format("job {} queued and waiting for resources ({})", apid, why));
  };
  sponsor.before_start = [next = std::move(sponsor.before_start)](Apid apid) {
    alarm(0);
    setenv("SLURM_JOB_ID", fmt::to_string(apid).c_str(), 0);
    next(apid);
  };
  try {
    return launch::launch(std::move(line), sponsor);
  } catch (const client::Refusal& refusal) {
    throw Error("Unable to {}: {}",
                step ? fmt::format("create step for job {}", step->job) : "allocate resources",
                launch::in_slurm_terms(refusal.what()));
  }
}

}  // namespace psched::slurm_commands

// psched_job: the batch system's side of the job limits table.
#include <limits>

#include "config/spelling.h"
#include "psched/allocation_commands/job_verbs.h"
#include "psched/cli/program.h"

namespace psched::allocation_commands {
namespace {

void declare_publish(cli::Command& publish, Publication& job) {
  const auto take_session = [&](const std::string& id) {
    job.session = static_cast<int>(parse_integer(id, 1, std::numeric_limits<int>::max()));
  };
  const auto take_list = [&](const std::string& list) { job.resources.add(list); };
  publish.option("--session", "SID", take_session, "The Unix session's id").required();
  publish.option("-l", "LIST", take_list, "The job's resources, as for qsub: mppe=4,pmppmem=1gb")
      .repeated();
  publish.flag("--interactive", job.interactive, "The job came from qsub -I");
  publish.flag("--batch-domain-limits", job.batch_domain_limits,
               "Its commands get the limits of domain BC even if it is interactive");
  publish.option("--user", "NAME", job.user, "The job's owner (default: the session's)");
  const auto count_into = [](unsigned& count) {
    return [&count](const std::string& text) {
      count = static_cast<unsigned>(parse_integer(text, 0, std::numeric_limits<int>::max()));
    };
  };
  publish.option("--ncpus", "N", count_into(job.ncpus),
                 "Hold its applications to N SSPs in all, an MSP counted as its CPUs");
  publish.option("--step", "JOB.STEP", job.step.name, "The Slurm step that the session is");
  publish.option("--tasks", "N", count_into(job.step.tasks),
                 "The step's tasks on this host (default 0, as for a batch script)");
  publish.flag("--spanning", job.step.spanning, "Align the step's slices with other hosts'");
  publish.footer(std::string(pbsif::Resources::help()));
}

int run_job_command(int argc, char** argv) {
  cli::Program program("psched_job", "Tell psched of batch jobs and their limits");
  std::string id;
  Publication publication;
  bool json = false;
  bool stop = false;
  bool await = false;
  std::string mark;

  const auto take_id = [&](const std::string& given) {
    pbsif::check_job_id(given);
    id = given;
  };
  const auto verb = [&](const char* name, const char* summary) -> cli::Command& {
    cli::Command& command = program.subcommand(name, summary);
    command.option("--job", "ID", take_id, "The batch system's id of the job").required();
    return command;
  };
  cli::Command& publish = verb("publish", "Add a session to a job, and set the job's resources");
  const cli::Command& withdraw = verb("withdraw", "Forget a job and all its sessions");
  const cli::Command& suspend = verb("suspend", "Suspend all of a job's applications");
  const cli::Command& resume = verb("resume", "Resume them");
  cli::Command& checkpoint = verb("checkpoint", "Save an image of each of a job's applications");
  cli::Command& restart = verb("restart", "Bring back those that a checkpoint has stopped");
  cli::Command& query = verb("query", "Ask the daemon for a job's limits and its use of them");
  cli::Command& list = program.subcommand("list", "Show the table; this needs no daemon");
  declare_publish(publish, publication);
  checkpoint.flag("--stop", stop, "Then stop them, and free their memory");
  checkpoint.option("--mark", "FILE", mark,
                    "Make this file; when it is removed, so are the images");
  restart.flag("--wait", await, "Wait for them to end, and exit with the worst status");
  query.flag("--json", json, "Print JSON");
  list.flag("--json", json, "Print JSON");

  return program.run(argc, argv, [&] {
    const JobVerbs verbs(protocol::RunDirectory::find(),
                         [&](std::string_view text) { program.warn(text); });
    if (publish.chosen()) verbs.publish(id, publication);
    if (withdraw.chosen()) verbs.withdraw(id);
    if (suspend.chosen() || resume.chosen()) verbs.suspend(id, suspend.chosen());
    if (checkpoint.chosen()) verbs.checkpoint(id, stop, mark);
    if (restart.chosen()) return verbs.restart(id, await);
    if (query.chosen()) cli::print(verbs.query(id, json));
    if (list.chosen()) cli::print(verbs.list(json));
    return 0;
  });
}

}  // namespace
}  // namespace psched::allocation_commands

int main(int argc, char** argv) { return psched::allocation_commands::run_job_command(argc, argv); }

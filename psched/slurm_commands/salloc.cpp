// salloc: runs a shell or a command as a job, whose sruns are then its steps.
#include <array>
#include <thread>

#include "kernel_iface/clock.h"
#include "psched/launch/aprun/submit.h"
#include "psched/slurm_commands/attached.h"
#include "psched/slurm_commands/command.h"
#include "psched/slurm_commands/gpus.h"
#include "psched/slurm_commands/session.h"
#include "psched/slurm_commands/task.h"
#include "psched/slurm_commands/variables.h"

namespace psched::slurm_commands {
namespace {

Options salloc_options() {
  // clang-format off
  return with_allocation_options({
    {"--no-shell", "", "Only keep the job, for srun --jobid, until scancel"},
    {"-I --immediate", "[SECONDS]", "Fail rather than wait longer for room"},
    {"-K --kill-command", "[SIG]", "the command always ends with its job", Option::needless},
    {"--bell --no-bell", "", "there is no bell", Option::needless},
    {"--x11", "[NODES]", "the command has your own DISPLAY", Option::needless},
    {"--get-user-env", "[HOW]", "the command has your own environment", Option::needless},
    {"--wait-all-nodes", "0|1", "the one node is always ready", Option::needless},
    {"-b -d --begin --dependency", "VALUE", "only sbatch's jobs can wait for that", Option::refused},
    {"-H --hold", "", "only sbatch's jobs can wait for that", Option::refused},
  });
  // clang-format on
}

constexpr auto kSallocVariables = std::to_array<OptionVariable>({
    {"SALLOC_ACCOUNT", "--account"},
    {"SALLOC_EXCLUSIVE", "--exclusive"},
    {"SALLOC_GPUS", "--gpus"},
    {"SALLOC_GRES", "--gres"},
    {"SALLOC_HINT", "--hint"},
    {"SALLOC_IMMEDIATE", "--immediate"},
    {"SALLOC_MEM_PER_CPU", "--mem-per-cpu"},
    {"SALLOC_MEM_PER_NODE", "--mem"},
    {"SALLOC_OVERCOMMIT", "--overcommit"},
    {"SALLOC_PARTITION", "--partition"},
    {"SALLOC_QOS", "--qos"},
    {"SALLOC_SIGNAL", "--signal"},
    {"SALLOC_TIMELIMIT", "--time"},
});

void say_of_job(const Arguments& arguments, std::string_view what, Apid id) {
  if (!arguments.has("--quiet")) inform(fmt::format("{} job allocation {}", what, id));
}

// Nobody stays to wait for it, so it is a detached job.
int keep_without_shell(Arguments& arguments) {
  if (!arguments.operands.empty()) throw UsageError("--no-shell takes no command");
  protocol::JobSpec here = launch::spec_from_here();
  here.script = "#!/bin/sh\nexec sleep infinity\n";
  arguments.fall_back_on({.given = {{"--job-name", "no-shell"}, {"--output", "/dev/null"}}});
  Session session;
  BatchJob job = make_batch_job(arguments, std::move(here), session.host(), kernel::wall_now());
  job.details["launcher"] = "salloc";
  const Apid id = session.submit(std::move(job));
  const auto is_up = [&] {
    return std::ranges::any_of(session.snapshot().launched, [&](const auto& app) {
      return app.task && app.task->job == id && !app.pids.empty();
    });
  };
  while (!is_up()) {
    if (session.jobs({.ids = {id}}).empty()) throw Error("job {} has ended before its start", id);
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  say_of_job(arguments, "Granted", id);
  return 0;
}

int salloc(Arguments& arguments) {
  arguments.fall_back_on(parse_variables(own_environment(), kSallocVariables, salloc_options()));
  warn_of_other_gres(arguments);
  flush_warnings(arguments);
  if (arguments.has("--no-shell")) return keep_without_shell(arguments);
  Environment environment = outside_job(own_environment());
  const Host host = Session().host();
  const Allocation allocation = read_job_allocation(arguments, host);
  const std::string name = arguments.text("--job-name", "interactive");
  describe_job(environment, allocation, arguments, host);
  assign(environment, "SLURM_JOB_NAME", name);
  assign(environment, "PSCHED_DIR", protocol::RunDirectory::find().path());

  Words words = aprun_options(allocation, 1);
  std::ranges::move(script_signal_words(arguments), std::back_inserter(words));
  std::ranges::copy(arguments.operands, std::back_inserter(words));
  if (arguments.operands.empty())
    words.push_back(value_in(environment, "SHELL").value_or("/bin/sh"));
  std::optional<Apid> granted;
  const launch::Sponsor sponsor{
      .listing = listing_for(arguments, allocation, name, "salloc"),
      .before_start = [&](Apid id) { say_of_job(arguments, "Granted", granted.emplace(id)); },
      .on_finish =
          [&](const protocol::Finished& /*report*/) {
            if (granted) say_of_job(arguments, "Relinquishing", *granted);
          }};
  return launch_attached(
      arguments, prepare_launch(arguments, environment, words, launch::Role::script), sponsor);
}

}  // namespace

Command salloc_command() {
  return {"salloc",
          "[OPTIONS] [PROGRAM [ARGS]]\nRun a program, or your shell, as a job.",
          salloc_options(),
          salloc,
          Operands::end_options,
          255};
}

}  // namespace psched::slurm_commands

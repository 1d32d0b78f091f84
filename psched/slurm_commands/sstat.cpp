// sstat: what a running job's steps have used so far.
#include <algorithm>

#include "config/spelling.h"
#include "kernel_iface/clock.h"
#include "kernel_iface/kernel_text.h"
#include "kernel_iface/process.h"
#include "psched/slurm_commands/accounting_fields.h"
#include "psched/slurm_commands/command.h"
#include "psched/slurm_commands/session.h"

namespace psched::slurm_commands {
namespace {

Options sstat_options() {
  // clang-format off
  return {
    {"-j --jobs", "IDS", "These jobs' first steps, or as in 7.2 or 7.batch"},
    {"-a --allsteps", "", "All their steps"},
    {"-o --format --fields", "FIELDS", "As in JobID,MaxRSS,AveCPU"},
    {"-e --helpformat", "", "List the fields"},
    {"-n --noheader", "", "No headings"},
    {"-P --parsable2", "", "Put | between the fields"},
    {"-p --parsable", "", "Put | after each field"},
    {"--noconvert", "", "Sizes in K"},
    {"-v --verbose", "", "there is no more to say", Option::needless},
    {"-i --pidformat", "", "psview --json has the pids", Option::refused},
  };
  // clang-format on
}

// Short of the shepherds in it, beneath which are other steps.
void add_tree(pid_t pid, const kernel::ChildFinder& finder, protocol::Use& use) {
  const std::optional<kernel::ProcessStat> process = kernel::stat_process(pid);
  if (!process || process->name == kernel::kShepherdName) return;
  const std::string status =
      kernel::try_read_file(fmt::format("/proc/{}/status", pid)).value_or("");
  use.cpu_time += process->cpu_time;
  use.peak_memory += kernel::keyed_number(status, "VmHWM:") * kKiB;
  for (const pid_t child : finder.children_of(pid)) add_tree(child, finder, use);
}

std::vector<pid_t> tasks_of(const JobRow& row, const gang::Snapshot& machine,
                            const kernel::ChildFinder& finder) {
  if (const int srun = row.step.value().srun; srun != 0) {
    for (const pid_t child : finder.children_of(srun)) {
      const std::optional<kernel::ProcessStat> process = kernel::stat_process(child);
      if (process && process->name == kernel::kShepherdName) return finder.children_of(child);
    }
    return {};
  }
  const auto app = std::ranges::find(machine.launched, row.task.apid, &gang::AppStatus::apid);
  return app == machine.launched.end() ? std::vector<pid_t>() : app->pids;
}

// With the CPU time of all its tasks, and the memory of the largest.
JobRow measured(JobRow row, const gang::Snapshot& machine) {
  const kernel::ChildFinder finder;
  protocol::Use& all = row.task.use = {};
  for (const pid_t task : tasks_of(row, machine, finder)) {
    protocol::Use use;
    add_tree(task, finder, use);
    all.cpu_time += use.cpu_time;
    all.peak_memory = std::max(all.peak_memory, use.peak_memory);
  }
  return row;
}

int sstat(Arguments& arguments) {
  if (arguments.has("--helpformat")) {
    print(list_fields(Table<JobRow>::names_of(accounting_fields())));
    return 0;
  }
  for (const std::string& operand : arguments.operands)
    arguments.given.push_back({"--jobs", operand});
  Selection selection = read_selection(arguments);
  selection.with_steps = true;
  if (selection.ids.empty()) throw UsageError("no job is named; give one after -j");
  const Table<JobRow> table =
      accounting_table(arguments, "JobID,MaxRSS,MaxRSSNode,AveRSS,AveCPU,NTasks");
  flush_warnings(arguments);

  Session session;
  const Host host = session.host();
  const gang::Snapshot machine = session.snapshot();
  const auto jobs = session.jobs(selection, false);
  if (!arguments.has("--noheader")) print(table.headings());
  if (jobs.empty())
    complain(fmt::format("no steps run in job {}", excerpt(arguments.text("--jobs"))));
  for (const JobRow& row : select_rows(jobs, selection, host.name, kernel::wall_now())) {
    // Unless it is told otherwise, Slurm shows only the first step of srun's.
    const bool wants_first = !arguments.has("--allsteps") && selection.has_step_of(row);
    for (JobRow& step : row.steps()) {
      if (has_ended(step.task.state) || !selection.has_step_of(step) ||
          (wants_first && step.step.value().id == "batch"))
        continue;
      step.unit = arguments.has("--noconvert") ? 'K' : '\0';
      print(table.line(measured(step, machine)));
      if (wants_first) break;
    }
  }
  return 0;
}

}  // namespace

Command sstat_command() {
  return {"sstat", "[OPTIONS] -j IDS\nShow what a running job's steps have used so far.",
          sstat_options(), sstat};
}

}  // namespace psched::slurm_commands

// scancel: cancels or signals jobs.
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "config/text.h"
#include "kernel_iface/clock.h"
#include "kernel_iface/process.h"
#include "psched/slurm_commands/command.h"
#include "psched/slurm_commands/session.h"
#include "psched/slurm_commands/spellings.h"

namespace psched::slurm_commands {
namespace {

Options scancel_options() {
  // clang-format off
  return {
    {"-u --user", "USER", "Their jobs"},
    {"--me", "", "Your jobs"},
    {"-n --name --jobname", "NAME", "Those with this name"},
    {"-t --states --state", "STATE", "Those that are PENDING, or RUNNING"},
    {"-p --partition", "NAME", "Those in this partition"},
    {"-A --account", "NAME", "Those with this label"},
    {"-s --signal", "SIG", "Send this to the tasks of their sruns instead"},
    {"-b --batch", "", "Send it to the script alone"},
    {"-f --full", "", "Send it to the script and its children"},
    {"-Q --quiet", "", "Do not complain of jobs that have ended"},
    {"--ctld -H --hurry", "", "Go through the daemon, at once, as always"},
    {"-M --clusters --cluster", "NAMES", "there is one cluster", Option::warned},
    {"-v --verbose", "", "there is no more to say", Option::warned},
    {"-i --interactive", "", "look first with squeue", Option::refused},
    {"-q -R -w --qos --reservation --nodelist --wckey", "NAME", "psched cannot select by that", Option::refused},
  };
  // clang-format on
}

// Its children have the same variable, but other pids.
bool is_srun_task(pid_t pid) {
  const std::string environment =
      kernel::try_read_file(fmt::format("/proc/{}/environ", pid)).value_or("");
  return std::ranges::count(split(environment, '\0'), fmt::format("SLURM_TASK_PID={}", pid)) > 0;
}

// The daemon can signal only all of a job, and a script that has no trap would die of that.
void signal_part(const JobRow& row, const gang::Snapshot& machine, int signal, bool to_script) {
  const auto app = std::ranges::find(machine.launched, row.task.apid, &gang::AppStatus::apid);
  if (app == machine.launched.end() || app->pids.empty() || app->pids[0] <= 0)
    throw Error("job {} is starting or ending, and has no process to signal", row.id());
  for (const pid_t pid :
       to_script ? std::vector{app->pids[0]} : kernel::descendants(app->pids[0])) {
    const std::optional<kernel::Process> process = kernel::Process::open(pid);
    if (!process || !(to_script || is_srun_task(pid))) continue;
    if (!process->signal(signal) && errno == EPERM) throw_errno("cannot signal job {}", row.id());
  }
}

class Canceller {
 public:
  explicit Canceller(const Arguments& arguments)
      : arguments_(arguments), signal_(arguments.read("--signal", parse_signal).value_or(0)) {}

  int run(const Selection& selection) {
    const auto jobs = session_.jobs(selection, false);
    std::vector<JobRow> rows = select_rows(jobs, selection, "", kernel::wall_now());
    std::erase_if(rows, [](const JobRow& row) { return has_ended(row.task.state); });
    if (rows.empty() && signal_ != 0 && !selection.ids.empty() && !arguments_.has("--quiet"))
      throw unknown_job(selection.ids.front());
    // A job is taken whole where that is meant, so that none of its tasks starts in between.
    const bool by_job = !signals_part() && selection.states.empty();
    for (auto row = rows.begin(); row != rows.end(); ++row) {
      const bool is_whole = by_job && (selection.ids.empty() ||
                                       std::ranges::any_of(selection.ids, [&](const auto& ref) {
                                         return ref.job == row->job->id && ref.indices.empty();
                                       }));
      if (!is_whole || row == rows.begin() || std::prev(row)->job != row->job)
        act_on(*row, is_whole ? protocol::TaskRef{row->job->id} : row->ref());
    }
    return status_;
  }

 private:
  bool signals_part() const {
    return signal_ != 0 && signal_ != SIGKILL && !arguments_.has("--full");
  }

  void act_on(const JobRow& row, const protocol::TaskRef& tasks) try {
    if (signal_ == 0) return session_.steer(tasks, protocol::JobOrder::cancel);
    if (!signals_part()) return session_.steer(tasks, protocol::JobOrder::signal, signal_);
    if (row.has_started())
      return signal_part(row, session_.snapshot(), signal_, arguments_.has("--batch"));
    if (row.job->state == protocol::TaskState::waiting)
      throw Error("job {} has not started, so it takes no signal", row.id());
  } catch (const client::Refusal& refusal) {
    // It may have ended since it was listed.
    const bool is_gone =
        refusal.cause() == protocol::Cause::unknown || refusal.cause() == protocol::Cause::refused;
    if (!is_gone || signal_ != 0) fail(refusal);
  } catch (const std::exception& error) {
    fail(error);
  }

  void fail(const std::exception& error) {
    complain(error.what());
    status_ = 1;
  }

  const Arguments& arguments_;
  int signal_;  // Zero to cancel.
  Session session_;
  int status_ = 0;
};

int scancel(Arguments& arguments) {
  for (const std::string& operand : arguments.operands) {
    if (operand.find('.') != std::string::npos)
      throw Error("a step such as {} cannot be cancelled alone; give its job's id",
                  printable(operand));
    arguments.given.push_back({"--jobs", operand});
  }
  bool selects = arguments.has("--me");
  for (const char* key : {"--jobs", "--user", "--name", "--states", "--partition", "--account"}) {
    // An unset variable in a script must not select every job.
    if (arguments.has(key) && arguments.list(key).empty())
      throw UsageError("{} is empty", key == std::string_view("--jobs") ? "the job's id" : key);
    selects |= arguments.has(key);
  }
  if (!selects)
    throw UsageError("no job is named; give an id, or an option such as --me or --name");
  Selection selection = read_selection(arguments);
  if (selection.ids.empty() && selection.users.empty() && getuid() != 0)
    selection.users = {std::to_string(getuid())};
  return Canceller(arguments).run(selection);
}

}  // namespace

Command scancel_command() {
  return {"scancel", "[OPTIONS] [ID]...\nCancel or signal jobs.", scancel_options(), scancel};
}

}  // namespace psched::slurm_commands

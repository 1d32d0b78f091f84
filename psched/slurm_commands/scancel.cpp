// scancel: cancels or signals jobs.
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "config/spelling.h"
#include "kernel_iface/clock.h"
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
    {"--ctld -H --hurry", "", "the daemon always does it, at once", Option::needless},
    {"-M --clusters --cluster", "NAMES", "there is one cluster", Option::needless},
    {"-v --verbose", "", "there is no more to say", Option::needless},
    {"-i --interactive", "", "look first with squeue", Option::refused},
    {"-q -R -w --qos --reservation --nodelist --wckey", "NAME", "psched cannot select by that", Option::refused},
  };
  // clang-format on
}

class Canceller {
 public:
  explicit Canceller(const Arguments& arguments)
      : arguments_(arguments), signal_(arguments.read("--signal", parse_signal).value_or(0)) {}

  int run(const Selection& selection) {
    const auto jobs = session_.jobs(selection, false);
    std::vector<JobRow> rows = select_rows(jobs, selection, "", kernel::wall_now());
    std::erase_if(rows, [](const JobRow& row) { return has_ended(row.task.state); });
    if (rows.empty() && (signal_ != 0 || !selection.steps.empty()) && !selection.ids.empty() &&
        !arguments_.has("--quiet"))
      throw unknown_job(selection.ids.front());
    // A job is taken whole where that is meant, so that none of its tasks starts in between.
    const bool by_job = recipients() == protocol::Recipients::all && selection.states.empty();
    for (auto row = rows.begin(); row != rows.end(); ++row) {
      if (!selection.has_step_of(*row)) {
        signal_steps(*row, selection);
        continue;
      }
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
  protocol::Recipients recipients() const {
    using enum protocol::Recipients;
    if (signal_ == 0 || signal_ == SIGKILL || arguments_.has("--full")) return all;
    return arguments_.has("--batch") ? script : steps;
  }

  // Those that were named. As in Slurm, a step is cancelled by SIGKILL.
  void signal_steps(const JobRow& row, const Selection& selection) {
    const int signal = signal_ != 0 ? signal_ : SIGKILL;
    bool found = false;
    for (const JobRow& each : row.steps()) {
      if (has_ended(each.task.state) || !selection.has_step_of(each)) continue;
      found = true;
      const StepOfRow& step = each.step.value();
      protocol::SteerJob order{.tasks = row.ref(), .signal = signal};
      if (step.id == "batch") order.recipients = protocol::Recipients::script;
      if (step.srun != 0) {
        order.recipients = protocol::Recipients::steps;
        order.step = static_cast<unsigned>(parse_integer(step.id));
      }
      send(order);
    }
    if (!found && !arguments_.has("--quiet"))
      fail(Error("Invalid job id specified: job {} runs no such step", row.id()));
  }

  void act_on(const JobRow& row, const protocol::TaskRef& tasks) {
    if (signal_ == 0) return send({tasks, protocol::JobOrder::cancel});
    // A lone srun's tasks are all of its job. Of an array, only the tasks that run take a signal.
    const bool is_all = row.detail("launcher") == "srun";
    if (row.has_started() || row.job->state == protocol::TaskState::waiting ||
        recipients() == protocol::Recipients::all)
      send({.tasks = tasks,
            .signal = signal_,
            .recipients = is_all ? protocol::Recipients::all : recipients()});
  }

  void send(const protocol::SteerJob& order) try {
    session_.steer(order);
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
  for (const std::string& operand : arguments.operands)
    arguments.given.push_back({"--jobs", operand});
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
  selection.with_steps = !selection.steps.empty();
  if (selection.ids.empty() && selection.users.empty() && getuid() != 0)
    selection.users = {std::to_string(getuid())};
  return Canceller(arguments).run(selection);
}

}  // namespace

Command scancel_command() {
  return {"scancel", "[OPTIONS] [ID[.STEP]]...\nCancel or signal jobs, or their steps.",
          scancel_options(), scancel};
}

}  // namespace psched::slurm_commands

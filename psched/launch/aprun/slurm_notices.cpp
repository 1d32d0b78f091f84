#include "psched/launch/aprun/slurm_notices.h"

#include <fmt/chrono.h>
#include <sys/wait.h>

#include <cstdlib>

#include "config/calendar.h"
#include "kernel_iface/clock.h"
#include "psched/launch/aprun/outcome.h"
#include "psched/launch/common/warn.h"

namespace psched::launch {
namespace {

std::string variable_or(const char* name, const std::string& otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : otherwise;
}

std::string node_name() { return variable_or("SLURM_JOB_NODELIST", "localhost"); }

void say_as_stepd(std::string_view sentence) {
  kernel::write_all(STDERR_FILENO, fmt::format("slurmstepd: error: {}\n", printable(sentence)));
}

}  // namespace

void tell_as_slurm(const protocol::Notice& notice, Apid apid) {
  using enum protocol::Outgrown;
  const std::string job = variable_or("SLURM_JOB_ID", fmt::to_string(apid));
  const std::string step = variable_or("SLURM_STEP_ID", "batch");
  if (notice.outgrown == memory) {
    return say_as_stepd(
        fmt::format("Detected 1 oom-kill event(s) in StepId={}.{}: {}", job, step, notice.text));
  }
  if (notice.fatal || notice.outgrown == time) {
    say_as_stepd(fmt::format("*** {} ON {} CANCELLED AT {:%FT%T}{} ***",
                             step == "batch" ? "JOB " + job : fmt::format("STEP {}.{}", job, step),
                             node_name(), calendar_of(kernel::wall_now(), Zone::local),
                             notice.outgrown == time ? " DUE TO TIME LIMIT" : ""));
  }
  if (notice.outgrown != time) say_as_stepd(in_slurm_terms(notice.text));
}

std::string failure_as_slurm(const Report& report) {
  const int status = report.value;
  const std::string how =
      WIFSIGNALED(status)
          ? describe_signal(WTERMSIG(status)) + (WCOREDUMP(status) ? " (core dumped)" : "")
          : fmt::format("Exited with exit code {}", WEXITSTATUS(status));
  return fmt::format("{}: task {}: {}", node_name(), report.pe, how);
}

}  // namespace psched::launch

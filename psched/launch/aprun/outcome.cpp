#include "psched/launch/aprun/outcome.h"

#include <sys/wait.h>

#include <algorithm>
#include <cstring>

#include "config/signal_names.h"

namespace psched::launch {
namespace {

constexpr int kSignalBase = 128;

int status_of(int wait_status) {
  return WIFSIGNALED(wait_status) ? kSignalBase + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

// The largest value lifts a limit that aprun has inherited.
bool in_force(const std::optional<protocol::ProcessLimit>& limit) {
  return limit && limit->value != UINT64_MAX;
}

std::string describe_others_ended(const Report& report) {
  if (report.others == 0) return "";
  return report.others == 1 ? "; ending the other PE"
                            : fmt::format("; ending the other {} PEs", report.others);
}

// As in ALPS, the four largest.
std::string summary_line(Apid apid, std::string_view what, const std::set<int>& values,
                         std::string (*spell)(int)) {
  constexpr std::size_t kListed = 4;
  if (values.empty()) return "";
  std::string line = fmt::format("Application {} exit {}:", number(apid), what);
  auto value = std::prev(values.end(), static_cast<long>(std::min(values.size(), kListed)));
  for (; value != values.end(); ++value) line += fmt::format(" {},", spell(*value));
  line.back() = '\n';
  return line;
}

}  // namespace

std::string describe_signal(int signal) {
  return signal_abbreviation(signal) ? strsignal(signal) : fmt::format("Signal {}", signal);
}

// Goes by the status, not the signal, since a PE is often a shell that passes its child's on.
std::string describe_limits_hit(const Report& report, const protocol::ProcessLimits& limits) {
  const int signal = status_of(report.value) - kSignalBase;
  if (const auto& limit = limits.cpu_time; in_force(limit)) {
    const bool used_up = to_seconds(report.cpu_time) >= static_cast<double>(limit->value);
    if (signal == SIGXCPU || (signal == SIGKILL && used_up)) {
      return ": it went past its CPU time limit, " + limit->name;
    }
  }
  if (in_force(limits.file_size) && signal == SIGXFSZ) {
    return ": it went past its file size limit, " + limits.file_size->name;
  }
  // These make a system call fail, which a program may answer in any way.
  const bool from_outside =
      signal == SIGINT || signal == SIGTERM || signal == SIGHUP || signal == SIGKILL;
  std::string possible_causes;
  if (in_force(limits.virtual_memory) && !from_outside) {
    possible_causes += ", under the virtual memory limit " + limits.virtual_memory->name;
  }
  if (in_force(limits.file_size) && signal < 0) {
    possible_causes += ", under the file size limit " + limits.file_size->name;
  }
  return possible_causes;
}

bool speaks_for_itself(const Report& failure, std::size_t pes,
                       const protocol::ProcessLimits& limits) {
  const int status = failure.value;
  const bool plain = WIFEXITED(status) ? WEXITSTATUS(status) < 128 : WTERMSIG(status) == SIGPIPE;
  return pes == 1 && plain && !limits.virtual_memory && !limits.file_size;
}

std::string Outcome::failed(const Report& report, const protocol::ProcessLimits& limits) {
  std::string how;
  if (WIFSIGNALED(report.value)) {
    const int signal = WTERMSIG(report.value);
    signals_.insert(signal);
    how = fmt::format("was killed by signal {} ({}{})", signal, describe_signal(signal),
                      WCOREDUMP(report.value) ? ", core dumped" : "");
  } else {
    codes_.insert(WEXITSTATUS(report.value));
    how = fmt::format("exited with status {}", WEXITSTATUS(report.value));
  }
  return fmt::format("PE {} {}{}{}", report.pe, how, describe_limits_hit(report, limits),
                     describe_others_ended(report));
}

std::string Outcome::aborted(const Report& report) {
  // A code of 256 must not pass for success.
  if (report.value != 0) codes_.insert(std::max(report.value & 0xff, 1));
  return fmt::format("PE {} called MPI_Abort with code {}{}", report.pe, report.value,
                     describe_others_ended(report));
}

std::string Outcome::unfinalized(const Report& report) {
  codes_.insert(1);
  return fmt::format("PE {} exited without calling {}{}", report.pe,
                     report.value != 0 ? "MPI_Finalize" : "MPI_Init",
                     describe_others_ended(report));
}

int Outcome::status() const {
  if (launch_failed_) return 1;
  return std::max(codes_.empty() ? 0 : *codes_.rbegin(),
                  signals_.empty() ? 0 : kSignalBase + *signals_.rbegin());
}

std::optional<int> Outcome::fatal_signal() const {
  const int signal = status() - kSignalBase;
  return signals_.contains(signal) ? std::optional(signal) : std::nullopt;
}

std::string Outcome::ending() const {
  if (launch_failed_) return "launch failed";
  const std::optional<int> signal = fatal_signal();
  return signal ? fmt::format("signal {}", *signal) : fmt::format("exit {}", status());
}

std::string Outcome::summary(Apid apid) const {
  return summary_line(apid, "codes", codes_, [](int code) { return std::to_string(code); }) +
         summary_line(apid, "signals", signals_, describe_signal);
}

}  // namespace psched::launch

#include "kernel_iface/session.h"

#include <sys/resource.h>

#include <algorithm>
#include <array>

#include "kernel_iface/kernel_text.h"

namespace psched::kernel {
namespace {

struct RlimitNames {
  decltype(RLIMIT_CPU) number;
  std::string_view title;  // In /proc/PID/limits.
};

const RlimitNames& rlimit_names(Rlimit which) {
  static constexpr std::array<RlimitNames, 4> kNames{{{RLIMIT_CPU, "Max cpu time"},
                                                      {RLIMIT_FSIZE, "Max file size"},
                                                      {RLIMIT_AS, "Max address space"},
                                                      {RLIMIT_CORE, "Max core file size"}}};
  return kNames.at(static_cast<std::size_t>(which));
}

}  // namespace

std::vector<ProcessStat> all_processes() {
  std::vector<ProcessStat> processes;
  for (const std::string& name : list_directory("/proc")) {
    const auto pid = leading_number<pid_t>(name);
    const auto stat = pid == 0 ? std::nullopt : stat_process(pid);
    if (stat && stat->state != 'Z') processes.push_back(*stat);
  }
  return processes;
}

std::uint64_t autogroup_of(pid_t pid) {
  const std::string text = try_read_file(fmt::format("/proc/{}/autogroup", pid)).value_or("");
  return keyed_number(text, "/autogroup-");
}

std::optional<std::uint64_t> soft_limit(pid_t pid, Rlimit which) {
  // Anyone may read this file, whereas prlimit takes a capability.
  const std::string text = try_read_file(fmt::format("/proc/{}/limits", pid)).value_or("");
  const std::string_view line = trim(keyed_line(text, rlimit_names(which).title).value_or(""));
  if (line.empty() || line.starts_with("unlimited")) return std::nullopt;
  return leading_number(line);
}

bool lower_soft_limit(pid_t pid, Rlimit which, std::uint64_t value) {
  rlimit limit{};
  if (prlimit(pid, rlimit_names(which).number, nullptr, &limit) != 0) return false;
  limit.rlim_cur = std::min<rlim_t>(limit.rlim_cur, value);
  return prlimit(pid, rlimit_names(which).number, &limit, nullptr) == 0;
}

}  // namespace psched::kernel

#include "kernel_iface/session.h"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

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

constexpr RlimitNames kRisingHalf{RLIMIT_LOCKS, "Max file locks"};
constexpr RlimitNames kFallingHalf{RLIMIT_RTTIME, "Max realtime timeout"};
constexpr std::uint64_t kMarkBase = std::uint64_t{1} << 62U;

// Anyone may read this file, whereas prlimit takes a capability.
std::string limits_text(pid_t pid) {
  return try_read_file(fmt::format("/proc/{}/limits", pid)).value_or("");
}

rlimit listed_limit(std::string_view text, const RlimitNames& which) {
  const auto words = split_blanks(keyed_line(text, which.title).value_or(""));
  const auto column = [&](std::size_t at) -> rlim_t {
    return at < words.size() && words[at] != "unlimited" ? leading_number(words[at])
                                                         : RLIM_INFINITY;
  };
  return {column(0), column(1)};
}

// In a container root often lacks CAP_SYS_RESOURCE, and prlimit then wants the caller's real ids
// to be the target's. A child takes them on, since that user can signal whoever has them.
bool set_limit_as_owner(pid_t pid, const RlimitNames& which, const rlimit& limit) {
  const std::string status = try_read_file(fmt::format("/proc/{}/status", pid)).value_or("");
  const auto uid = static_cast<uid_t>(keyed_number(status, "Uid:"));
  const auto gid = static_cast<gid_t>(keyed_number(status, "Gid:"));
  const pid_t child = fork();
  if (child < 0) return false;
  if (child == 0) {
    const bool done = setresgid(gid, -1, -1) == 0 && setresuid(uid, -1, 0) == 0 &&
                      prlimit(pid, which.number, &limit, nullptr) == 0;
    _exit(done ? 0 : errno);
  }
  int ending = 0;
  if (TEMP_FAILURE_RETRY(waitpid(child, &ending, WUNTRACED)) < 0) return false;
  if (WIFSTOPPED(ending)) {
    kill(child, SIGKILL);
    waitpid(child, nullptr, 0);
  }
  errno = WIFEXITED(ending) ? WEXITSTATUS(ending) : EINTR;
  return errno == 0;
}

bool set_limit(pid_t pid, const RlimitNames& which, const rlimit& limit) {
  if (prlimit(pid, which.number, &limit, nullptr) == 0) return true;
  return errno == EPERM && geteuid() == 0 && set_limit_as_owner(pid, which, limit);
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
  const rlim_t soft = listed_limit(limits_text(pid), rlimit_names(which)).rlim_cur;
  return soft == RLIM_INFINITY ? std::nullopt : std::optional(soft);
}

bool lower_soft_limit(pid_t pid, Rlimit which, std::uint64_t value) {
  rlimit limit = listed_limit(limits_text(pid), rlimit_names(which));
  limit.rlim_cur = std::min<rlim_t>(limit.rlim_cur, value);
  return set_limit(pid, rlimit_names(which), limit);
}

Mark mark_of(pid_t pid) {
  const std::string text = limits_text(pid);
  const rlim_t rising = listed_limit(text, kRisingHalf).rlim_max;
  const rlim_t falling = listed_limit(text, kFallingHalf).rlim_max;
  // No mark can be lowered to these.
  if (rising > kMarkBase + Mark::kLargest || falling >= kMarkBase) return {};
  if (rising + falling != 2 * kMarkBase) return {.spoilt = true};
  return {.number = rising - kMarkBase};
}

bool set_mark(pid_t pid, std::uint64_t number) {
  const std::string text = limits_text(pid);
  struct Half {
    RlimitNames which;
    rlimit now;
    rlim_t wanted;
  };
  std::array halves{Half{kRisingHalf, listed_limit(text, kRisingHalf), kMarkBase + number},
                    Half{kFallingHalf, listed_limit(text, kFallingHalf), kMarkBase - number}};
  if (std::min(halves[0].now.rlim_max, halves[1].now.rlim_max) < kMarkBase - Mark::kLargest) {
    errno = ERANGE;
    return false;
  }
  // Raising is what may be refused, so it comes first: an earlier mark then stays whole.
  if (halves[1].wanted > halves[1].now.rlim_max) std::swap(halves[0], halves[1]);
  return std::ranges::all_of(halves, [&](const Half& half) {
    return set_limit(pid, half.which, {std::min(half.now.rlim_cur, half.wanted), half.wanted});
  });
}

}  // namespace psched::kernel

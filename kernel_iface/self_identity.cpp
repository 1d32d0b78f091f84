#include "kernel_iface/self_identity.h"

#include <fcntl.h>
#include <grp.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "config/error.h"
#include "config/text.h"
#include "kernel_iface/descriptor.h"
#include "kernel_iface/kernel_text.h"

namespace psched::kernel {
namespace {

constexpr int kIoPriorityOfProcess = 1;  // IOPRIO_WHO_PROCESS, which glibc does not define.

void take_limit(int resource, rlim_t soft, rlim_t hard) {
  rlimit limit{soft, hard};
  if (setrlimit(resource, &limit) == 0 || getrlimit(resource, &limit) != 0) return;
  limit = {std::min({soft, hard, limit.rlim_max}), std::min(hard, limit.rlim_max)};
  if (setrlimit(resource, &limit) != 0) throw_errno("cannot set resource limit {}", resource);
}

void give_up_priority(int nice) {
  // A struct sched_attr that is zero but for its size also gives up the daemon's short turns.
  std::array<std::uint32_t, 12> ordinary{sizeof ordinary};
  syscall(SYS_sched_setattr, 0, ordinary.data(), 0);
  setpriority(PRIO_PROCESS, 0, nice);
  write_all(Descriptor(open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC)).get(), "0");
}

}  // namespace

// prlimit() would need CAP_SYS_RESOURCE for another user's process.
Identity identity_of(pid_t pid, uid_t uid, std::vector<gid_t> groups) {
  constexpr std::size_t kWidthOfNames = 26;
  Identity identity{uid, std::move(groups), {}, getpriority(PRIO_PROCESS, pid)};
  const std::string table = read_file(fmt::format("/proc/{}/limits", pid));
  const auto value = [](std::string_view word) {
    return word == "unlimited" ? RLIM_INFINITY : leading_number(word);
  };
  for (const std::string_view line : split(table, '\n')) {
    if (!line.starts_with("Max ")) continue;
    const auto words = split_blanks(line.substr(kWidthOfNames));
    identity.limits.push_back({value(words.at(0)), value(words.at(1))});
  }
  identity.io_priority =
      std::max(static_cast<int>(syscall(SYS_ioprio_get, kIoPriorityOfProcess, pid)), 0);
  identity.no_new_privileges =
      keyed_number(read_file(fmt::format("/proc/{}/status", pid)), "NoNewPrivs:") != 0;
  if (identity.limits.empty()) throw Error("process {} has ended", pid);
  return identity;
}

void become(const Identity& identity) {
  give_up_priority(identity.nice);
  syscall(SYS_ioprio_set, kIoPriorityOfProcess, 0, identity.io_priority);
  if (identity.no_new_privileges && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0)
    throw_errno("cannot give up new privileges");
  for (int resource = 0; const auto& [soft, hard] : identity.limits)
    take_limit(resource++, soft, hard);
  const uid_t uid = identity.uid;
  const gid_t gid = identity.groups.at(0);
  const bool has_groups = setgroups(identity.groups.size() - 1, identity.groups.data() + 1) == 0 &&
                          setresgid(gid, gid, gid) == 0;
  if ((!has_groups && uid != geteuid()) || setresuid(uid, uid, uid) != 0)
    throw_errno("cannot become user {}", uid);
}

}  // namespace psched::kernel

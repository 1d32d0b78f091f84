#include "kernel_iface/self_defaults.h"

#include <fcntl.h>
#include <linux/mempolicy.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "config/units.h"
#include "kernel_iface/descriptor.h"

namespace psched::kernel {
namespace {

struct DefaultLimit {
  int resource;
  rlim_t soft;
  const char* name;  // If keeping a lower one is worth a word.
};

constexpr std::array<DefaultLimit, 13> kDefaultLimits{{
    {RLIMIT_CPU, RLIM_INFINITY, "CPU time limit"},
    {RLIMIT_FSIZE, RLIM_INFINITY, "file size limit"},
    {RLIMIT_DATA, RLIM_INFINITY, "data size limit"},
    {RLIMIT_AS, RLIM_INFINITY, "virtual memory limit"},
    // It is also the size of each thread's stack, so more is not better.
    {RLIMIT_STACK, 8 * kMiB, "stack size limit"},
    {RLIMIT_CORE, 0, nullptr},
    {RLIMIT_RSS, RLIM_INFINITY, nullptr},
    {RLIMIT_NPROC, RLIM_INFINITY, nullptr},
    {RLIMIT_MEMLOCK, RLIM_INFINITY, nullptr},
    {RLIMIT_LOCKS, RLIM_INFINITY, nullptr},
    {RLIMIT_SIGPENDING, RLIM_INFINITY, nullptr},
    {RLIMIT_MSGQUEUE, RLIM_INFINITY, nullptr},
    {RLIMIT_RTTIME, RLIM_INFINITY, nullptr},
}};

// False if the hard limit is in the way.
bool set_soft_limit(int resource, rlim_t soft) {
  rlimit limit{soft, RLIM_INFINITY};
  if (setrlimit(resource, &limit) == 0 || getrlimit(resource, &limit) != 0) return true;
  limit.rlim_cur = std::min(soft, limit.rlim_max);
  setrlimit(resource, &limit);
  return limit.rlim_cur == soft;
}

// These would grant privileges, so their hard limits stay.
void raise_to_hard_limit(int resource) {
  rlimit limit{};
  if (getrlimit(resource, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(resource, &limit);
}

}  // namespace

std::string restore_defaults() {
  std::string kept;
  const auto keep = [&](const char* name) {
    kept += (kept.empty() ? "" : ", ") + std::string(name);
  };
  for (const DefaultLimit& limit : kDefaultLimits) {
    if (!set_soft_limit(limit.resource, limit.soft) && limit.name != nullptr) keep(limit.name);
  }
  for (const int resource : {RLIMIT_NICE, RLIMIT_RTPRIO, RLIMIT_NOFILE}) {
    raise_to_hard_limit(resource);
  }
  umask(S_IWGRP | S_IWOTH);

  if (setpriority(PRIO_PROCESS, 0, 0) != 0) keep("nice value");
  const sched_param none{};
  if (sched_setscheduler(0, SCHED_OTHER, &none) != 0) keep("scheduling class");
  constexpr int kIoPriorityOfProcess = 1;
  syscall(SYS_ioprio_set, kIoPriorityOfProcess, 0, 0);
  syscall(SYS_set_mempolicy, MPOL_DEFAULT, nullptr, 0);
  constexpr unsigned long kUsualTimerSlackNs = 50'000;
  prctl(PR_SET_TIMERSLACK, kUsualTimerSlackNs);
  if (const Descriptor score{open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC)}) {
    write_all(score.get(), "0");
  }
  return kept;
}

}  // namespace psched::kernel

// System calls that are newer than Linux 4.18, and so than the oldest headers that psched is built
// with. Their numbers are the same on x86-64, Arm and POWER. A caller must expect ENOSYS.
#pragma once

#include <sys/types.h>
#include <unistd.h>

#include <csignal>
#include <cstdint>

namespace psched::kernel::sys {

// Linux 5.1. It also takes a descriptor for /proc/PID.
inline bool pidfd_send_signal(int pidfd, int signal, siginfo_t* info) {
  return syscall(424, pidfd, signal, info, 0) == 0;
}

// Linux 5.3.
inline int pidfd_open(pid_t pid) { return static_cast<int>(syscall(434, pid, 0)); }

// Linux 5.6.
inline int pidfd_getfd(int pidfd, int fd) { return static_cast<int>(syscall(438, pidfd, fd, 0)); }

// Linux 5.7: clone3 with CLONE_INTO_CGROUP.
inline pid_t fork_into_cgroup(int cgroup) {
  struct {
    std::uint64_t flags, pidfd, child_tid, parent_tid, exit_signal, stack, stack_size, tls, set_tid,
        set_tid_size, cgroup;
  } arguments{
      .flags = 1ULL << 33U, .exit_signal = SIGCHLD, .cgroup = static_cast<std::uint64_t>(cgroup)};
  return static_cast<pid_t>(syscall(435, &arguments, sizeof arguments));
}

// Linux 5.9.
inline bool close_range(unsigned first, unsigned last) { return syscall(436, first, last, 0) == 0; }

}  // namespace psched::kernel::sys

#include "psched/daemon/runtime/spawn.h"

#include <spawn.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "config/error.h"
#include "kernel_iface/process.h"
#include "kernel_iface/self_process.h"

namespace psched::daemon {

pid_t spawn(Child child) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  // By way of higher numbers, so that none is overwritten before it is copied.
  const int count = static_cast<int>(child.descriptors.size());
  const int above = std::max(count, std::ranges::max(child.descriptors) + 1);
  for (int at = 0; at < count; ++at)
    posix_spawn_file_actions_adddup2(&files, child.descriptors[at], above + at);
  for (int at = 0; at < count; ++at) posix_spawn_file_actions_adddup2(&files, above + at, at);
#if __GLIBC_PREREQ(2, 34)
  posix_spawn_file_actions_addclosefrom_np(&files, count);
#else
  for (int at = 0; at < count; ++at) posix_spawn_file_actions_addclose(&files, above + at);
  for (const int fd : kernel::open_descriptors()) {
    if (fd >= count) posix_spawn_file_actions_addclose(&files, fd);
  }
#endif

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  // sigfillset() leaves out the C library's own two, which the child would then ignore.
  std::memset(&signals, 0xff, sizeof signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  const int resets = child.keeps_signals ? 0 : POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF;
  posix_spawnattr_setflags(&attributes, static_cast<short>(POSIX_SPAWN_SETSID | resets));

  pid_t pid = 0;
  const int failure = posix_spawn(
      &pid, child.program.c_str(), &files, &attributes, kernel::pointers_to(child.arguments).data(),
      child.environment ? kernel::pointers_to(*child.environment).data() : environ);
  posix_spawn_file_actions_destroy(&files);
  posix_spawnattr_destroy(&attributes);
  if (failure == 0) return pid;
  errno = failure;
  throw_errno("cannot start {} from {}", child.arguments.front(), child.program);
}

}  // namespace psched::daemon

// Tells users' own programs from what else runs among their logins.
#pragma once

#include <optional>

#include "kernel_iface/cgroup.h"

namespace psched::kernel {

// Whether it is the group of a login or a terminal: a scope of systemd's, or in none of its units.
// A service is not, and nor is whatever somebody else has made within a scope.
bool is_login_group(const Cgroup& group);

// It has another root directory or other pids than we have.
bool is_in_container(pid_t pid);
// It has the master of a pseudo-terminal open, as tmux and sshd do, or it computes on a GPU. Either
// would idle while it was frozen.
bool serves_terminal_or_gpu(pid_t pid);

// A signal that has been sent to it, as by Ctrl-C or Ctrl-Z, and that it has to run to obey.
std::optional<int> pending_signal(pid_t pid);

}  // namespace psched::kernel

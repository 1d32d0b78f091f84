#include "psched/launch/aprun/stop_request.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "psched/launch/aprun/helper_process.h"

namespace psched::launch {
namespace {

// Keeps a child in `group` until the socket ends.
void keep_child_in(pid_t group, int socket) {
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child < 0) return;
  if (child == 0) {
    kernel::die_with_parent(parent);
    for (;;) pause();
  }
  setpgid(child, group);
  char byte = 0;
  if (write(socket, &byte, 1) == 1) std::ignore = read(socket, &byte, 1);
  // Its death in the group would make the kernel send SIGHUP if another member is stopped.
  setpgid(child, child);
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
}

}  // namespace

void StopRequest::obey() {
  // The kernel discards the signal unless a member of our group has its parent in another group of
  // the session. That is right for Ctrl-Z with no shell to type fg in, but not for kill in a
  // script.
  std::optional<HelperProcess> parent;
  if (!kernel::Descriptor(open("/dev/tty", O_RDONLY | O_CLOEXEC | O_NONBLOCK))) {
    parent.emplace("apstop", 0, std::vector<int>{},
                   [group = getpgrp()](int socket) { keep_child_in(group, socket); });
    char byte = 0;
    std::ignore = read(parent->socket(), &byte, 1);
  }
  kernel::take_pending(SIGTSTP);
}

}  // namespace psched::launch

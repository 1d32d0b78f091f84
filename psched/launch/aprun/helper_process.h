// A small child of aprun that stays outside the apteam, and outlives aprun long enough to clean up
// after it, even after kill -9.
#pragma once

#include <sys/types.h>

#include <functional>
#include <string>
#include <vector>

#include "kernel_iface/descriptor.h"

namespace psched::launch {

class HelperProcess {
 public:
  // The child joins process group `group`, or its own for 0, with all signals blocked and no
  // descriptor but `kept` and the socket that `body` gets. That ends when aprun is done or dead.
  HelperProcess(const char* name, pid_t group, std::vector<int> kept,
                const std::function<void(int socket)>& body);
  HelperProcess(const HelperProcess&) = delete;
  HelperProcess& operator=(const HelperProcess&) = delete;
  // Waits for it to finish.
  ~HelperProcess();

  pid_t pid() const { return pid_; }
  int socket() const { return socket_.get(); }

 private:
  pid_t pid_ = 0;
  kernel::Descriptor socket_;
};

// A helper's body: removes the directory when the socket ends.
void remove_when_done(int socket, const std::string& directory);

}  // namespace psched::launch

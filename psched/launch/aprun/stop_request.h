// SIGTSTP for aprun, which has things to do before it stops.
//
// The signal is never taken from the queue, but left pending for the kernel to act on. Only then
// does a SIGCONT that comes meanwhile cancel the stop.
#pragma once

#include "kernel_iface/self_process.h"

namespace psched::launch {

class StopRequest {
 public:
  // Polls readable while one is pending. Negative if the signal is ignored.
  int fd() const { return queue_ ? queue_->fd() : -1; }
  // Returns when aprun has been continued, or at once if the request was cancelled.
  static void obey();

 private:
  std::optional<kernel::SignalQueue> queue_ =
      kernel::is_ignored(SIGTSTP) ? std::nullopt : std::optional(kernel::SignalQueue({SIGTSTP}));
};

}  // namespace psched::launch

// Rings when the machine's memory has grown by a step, so that the gangs are measured as often as
// they grow and no oftener. It reads one counter for the whole machine, and where there is a memory
// controller also listens to its events and its pressure. It belongs to the monitor's thread.
#pragma once

#include <optional>

#include "kernel_iface/memory_control.h"
#include "psched/daemon/runtime/event_loop.h"

namespace psched::daemon {

class GrowthAlarm {
 public:
  GrowthAlarm(EventLoop& loop, unsigned cpus, const std::optional<kernel::MemoryControl>& control,
              Task ring);

  void set_step(Bytes step) { step_ = step; }
  // Counts from now, until it has rung or is stopped.
  void start();
  void stop();
  bool is_set() const { return lowest_.has_value(); }

 private:
  // One of the controller's files.
  struct Source {
    Source(EventLoop& loop, kernel::Descriptor opened)
        : file(std::move(opened)), watch(loop, file.get()), rest(loop) {}

    kernel::Descriptor file;
    Watch watch;
    Timer rest;
  };

  void listen(Source& source, Task heard);
  void check();
  void check_later(Duration cost);
  void ring();

  const unsigned cpus_;
  Task ring_;
  Bytes step_ = UINT64_MAX;
  std::optional<Bytes> lowest_;  // Since the start.
  Timer next_check_;
  std::optional<Source> events_;
  std::optional<Source> pressure_;
};

}  // namespace psched::daemon

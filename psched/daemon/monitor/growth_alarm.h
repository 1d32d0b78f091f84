// Rings whenever the machine's memory has grown by a step, so that the gangs are measured as often
// as they grow and no oftener. It reads one counter for the whole machine, and where there is a
// memory controller also listens to its events and its pressure.
//
// Measuring and deciding take time, above all for a daemon that cannot raise its priority. So if
// the memory would soon be gone, it first brakes the gangs. It has a thread of its own for that.
#pragma once

#include <map>
#include <optional>

#include "kernel_iface/memory_control.h"
#include "psched/daemon/runtime/event_loop.h"
#include "psched/daemon/slicing/gang.h"

namespace psched::daemon {

class GrowthAlarm {
 public:
  // It runs on the alarm's thread.
  using Ring = std::function<void(bool has_braked)>;

  GrowthAlarm(unsigned cpus, Bytes memory, const std::optional<kernel::MemoryControl>& control,
              Ring ring);
  ~GrowthAlarm() { finish(); }
  void finish() { worker_.finish(); }

  // It is silent while it has no gang.
  void watch(const GangPtr& gang);
  void forget(Apid apid);
  void set_step(Bytes step);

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
  void check_later(Duration rest);

  const unsigned cpus_;
  const Bytes memory_;  // A machine may be described as smaller than it is.
  const Ring ring_;
  Worker worker_{"growth"};
  // The worker's own.
  std::map<Apid, GangPtr> gangs_;
  Bytes step_ = UINT64_MAX;
  Bytes lowest_ = 0;  // Since it last rang.
  Bytes last_held_ = 0;
  Time last_check_;
  Timer next_check_{worker_.loop()};
  std::optional<Source> events_;
  std::optional<Source> pressure_;
};

}  // namespace psched::daemon

#include "psched/daemon/status/status_files.h"

#include "kernel_iface/clock.h"

namespace psched::daemon {

void StatusFiles::publish(const StatusReport& report) {
  constexpr int kPausePerWork = 4;
  const Duration worked_before = kernel::thread_cpu_time();
  status_.publish(report.snapshot());
  capacity_.publish(report.capacity());
  const Duration work = kernel::thread_cpu_time() - worked_before;
  // A timer would cost more than it saves for a small one.
  next_allowed_ = work < Duration(200) ? Time() : kernel::now() + work * kPausePerWork;
}

}  // namespace psched::daemon

// The running daemon: it gives the Services their real Ports, listens on the socket, and looks
// after the process itself (its guardian, its files, its signals and its idleness).
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "kernel_iface/backend.h"
#include "psched/daemon/checkpoint/image_store.h"
#include "psched/daemon/gpus/gpu_helpers.h"
#include "psched/daemon/jobs/job_files.h"
#include "psched/daemon/monitor/monitor_thread.h"
#include "psched/daemon/outside/outside_thread.h"
#include "psched/daemon/recovery/directory_lock.h"
#include "psched/daemon/recovery/watchdog.h"
#include "psched/daemon/rpc/server.h"
#include "psched/daemon/rpc/system_directory.h"
#include "psched/daemon/runtime/linux_kernel.h"
#include "psched/daemon/services.h"
#include "psched/daemon/slicing/slicer_thread.h"
#include "psched/daemon/status/status_files.h"
#include "psched/daemon/storage/archive.h"

namespace psched::daemon {

class Daemon {
 public:
  enum class Exit : unsigned char { stop, start_again };

  // Adopts what an earlier daemon left, and listens. `signals` is a signalfd: SIGHUP reads the
  // limits file again, and any other stops the daemon.
  Daemon(const Setup& setup, const kernel::Backend& backend, DirectoryLock& lock,
         Supervisor& supervisor, int signals);

  // Until it is told to stop, or its files are deleted. The applications go on.
  Exit run();

 private:
  std::vector<AppRecord> load_records();
  void tick();
  void prune_history();
  void prune_jobs();
  void stop_if_idle();
  void await_signal();
  void watch_guardian();
  void replace_guardian();
  void await_rival();
  void check_files();
  void stop(const std::string& why);

  const Setup& setup_;
  DirectoryLock& lock_;
  Supervisor& supervisor_;
  int signals_;

  EventLoop loop_;
  const WallTime started_ = loop_.wall_now();
  DescriptorBudget descriptors_{raise_descriptor_limit()};
  GpuHelpers gpus_{loop_, setup_.directory};
  AppJournal journal_;
  Archive archive_;
  JobFiles job_files_;
  ImageStore images_;
  StatusFiles status_files_;
  SystemDirectory directory_{loop_};
  LinuxKernel kernel_;
  MonitorThread monitor_;
  OutsideThread outside_;
  std::unique_ptr<Pager> pager_;
  SlicerThread slicer_{loop_};
  Services services_;
  Server server_;

  Timer next_tick_{loop_};
  Watch signal_watch_{loop_, signals_};
  std::optional<Watch> guardian_watch_;
  std::optional<Watch> rival_watch_;
  Exit exit_ = Exit::stop;
  Time last_needed_ = loop_.now();
  Time next_pruning_;
  Time next_pruning_of_jobs_;
  int pruned_to_days_ = 0;
};

}  // namespace psched::daemon

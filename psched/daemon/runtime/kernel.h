// All that the services ask of the kernel. LinuxKernel is the real one; unit tests use a fake.
// The calls that take a callback may block, so they work on another thread, in the order of the
// calls, and the callback runs later on the loop.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "gang/api/activity.h"
#include "kernel_iface/apteam.h"
#include "kernel_iface/hard_limits.h"
#include "kernel_iface/session.h"
#include "migrate/floating.h"
#include "migrate/mover.h"
#include "psched/daemon/rpc/peer.h"
#include "psched/daemon/runtime/loop.h"

namespace psched::daemon {

using ApteamPtr = std::shared_ptr<kernel::Apteam>;

// A process that cannot be mistaken for a later one with its pid.
class WatchedProcess : public Interface {
 public:
  virtual void signal(int number) const = 0;
  // Asks a shepherd to send the signal to its PEs.
  virtual void relay(int number) const = 0;
};

// What one attempt to destroy an apteam found.
struct Teardown {
  bool gone = false;
  Duration cpu_time{};
  bool killed_at_memory_limit = false;
  bool lost_a_process = false;  // To the OOM killer, at that limit or any other.
};

class Kernel : public Interface {
 public:
  // Each gets an empty `failure` if all went well.
  using Prepared = std::function<void(const std::string& failure)>;
  using Gathered = std::function<void(const ApteamPtr& team, const std::string& failure)>;

  virtual std::string backend_name() const = 0;
  // What the back end cannot enforce, a sentence each.
  virtual std::vector<std::string> caveats() const = 0;
  virtual gang::Sharing sharing() const = 0;
  virtual bool filters_devices() const = 0;
  virtual std::string boot_id() const = 0;

  // Throws unless the process that connected is still there.
  virtual kernel::ProcessId process_of(const Peer& peer) const = 0;
  // None unless `child` is a live child of `parent`, and this user's.
  virtual std::optional<kernel::ProcessId> child_of(kernel::ProcessId parent, pid_t child,
                                                    UserId uid) const = 0;
  virtual std::optional<kernel::ProcessStat> stat(pid_t pid) const = 0;
  virtual std::vector<kernel::ProcessStat> ancestry(pid_t pid) const = 0;
  virtual std::map<pid_t, pid_t> threads_beneath(pid_t pid) const = 0;
  virtual kernel::Mark job_mark(pid_t pid) const = 0;
  // The CPUs of the cpuset that it is in, such as a batch job's, unless that is the daemon's own.
  virtual std::optional<CpuSet> cpuset_of(pid_t pid) const = 0;
  // Runs `ended` when it ends, unless the result has been destroyed. Null if it is gone already.
  virtual std::unique_ptr<WatchedProcess> watch(kernel::ProcessId process, Task ended) = 0;

  virtual kernel::Origin origin_of(pid_t pid) const = 0;
  // Names an apteam's cgroups, without making them. Throws if it would shed a limit of its
  // origin's.
  virtual kernel::ApteamRecord plan_apteam(const std::string& name, const kernel::Origin& origin,
                                           kernel::Birth birth,
                                           const kernel::DeviceFilter& filter) const = 0;
  // One that an earlier daemon made.
  virtual ApteamPtr open_apteam(const kernel::ApteamRecord& record) = 0;
  virtual void make_groups(const kernel::ApteamRecord& record,
                           const kernel::Confinement& confinement, Prepared then) = 0;
  virtual void gather_roots(const kernel::ApteamRecord& record, const kernel::HardLimits& limits,
                            Gathered then) = 0;
  // For an apteam that joins late, or has strays.
  virtual void join(const ApteamPtr& team, Prepared then) = 0;
  virtual void take_guest(const ApteamPtr& team, kernel::ProcessId guest, Prepared then) = 0;
  // Binds each PE's threads to its place, and with `strict_memory` the apteam to their NUMA nodes.
  virtual void rebind(const ApteamPtr& team, const std::vector<pid_t>& pes,
                      const gang::Places& places, bool strict_memory, Task then) = 0;
  virtual void set_pool(const ApteamPtr& team, const std::vector<pid_t>& pes,
                        const gang::Places& places, const CpuSet& pool,
                        const std::shared_ptr<migrate::Floating>& threads, Task then) = 0;
  virtual void limit_memory(const ApteamPtr& team, const kernel::Confinement& confinement,
                            Task then) = 0;
  // See kernel::MemoryControl. It does nothing without the memory controller.
  virtual void leave_free(Bytes reserve, Bytes promised) = 0;
  // Kills what is left, and removes the cgroups if that is all gone. `team` is null if none is
  // open.
  virtual void destroy(const kernel::ApteamRecord& record, const ApteamPtr& team,
                       std::function<void(const Teardown&)> then) = 0;
  // Unlike the others, each move has a thread of its own.
  virtual void move(const ApteamPtr& team, const migrate::Relocation& relocation,
                    const std::shared_ptr<migrate::Progress>& progress,
                    std::function<void(const migrate::Outcome&)> then) = 0;
};

}  // namespace psched::daemon

// The Kernel that the daemon really runs on: kernel_iface/, with threads for the calls that block.
#pragma once

#include <list>
#include <thread>

#include "kernel_iface/backend.h"
#include "kernel_iface/mirrors.h"
#include "kernel_iface/thread_counters.h"
#include "psched/daemon/runtime/event_loop.h"
#include "psched/daemon/runtime/kernel.h"

namespace psched::daemon {

class LinuxKernel final : public Kernel {
 public:
  LinuxKernel(EventLoop& loop, const kernel::Backend& backend) : loop_(loop), backend_(backend) {}
  // Cuts short the moves under way, and finishes the other work.
  ~LinuxKernel() override;

  std::string backend_name() const override { return backend_.name(); }
  std::vector<std::string> caveats() const override { return caveats_; }
  gang::Sharing sharing() const override;
  bool filters_devices() const override { return backend_.filters_devices(); }
  std::string boot_id() const override { return boot_id_; }

  kernel::ProcessId process_of(const Peer& peer) const override;
  std::optional<kernel::ProcessId> child_of(kernel::ProcessId parent, pid_t child,
                                            UserId uid) const override;
  std::optional<kernel::ProcessStat> stat(pid_t pid) const override {
    return kernel::stat_process(pid);
  }
  std::vector<kernel::ProcessStat> ancestry(pid_t pid) const override {
    return kernel::ancestry(pid);
  }
  std::map<pid_t, pid_t> threads_beneath(pid_t pid) const override {
    return kernel::threads_beneath(pid);
  }
  kernel::Mark job_mark(pid_t pid) const override { return kernel::mark_of(pid); }
  std::optional<CpuSet> cpuset_of(pid_t pid) const override { return backend_.cpuset_of(pid); }
  std::unique_ptr<WatchedProcess> watch(kernel::ProcessId process, Task ended) override;

  kernel::Origin origin_of(pid_t pid) const override { return backend_.origin_of(pid); }
  kernel::ApteamRecord plan_apteam(const std::string& name, const kernel::Origin& origin,
                                   kernel::Birth birth,
                                   const kernel::DeviceFilter& filter) const override {
    return backend_.plan(name, origin, birth, filter);
  }
  ApteamPtr open_apteam(const kernel::ApteamRecord& record) override;
  void make_groups(const kernel::ApteamRecord& record, const kernel::Confinement& confinement,
                   Prepared then) override;
  void gather_roots(const kernel::ApteamRecord& record, const kernel::HardLimits& limits,
                    Gathered then) override;
  void join(const ApteamPtr& team, Prepared then) override;
  void take_guest(const ApteamPtr& team, kernel::ProcessId guest, Prepared then) override;
  void rebind(const ApteamPtr& team, const std::vector<pid_t>& pes, const gang::Places& places,
              bool strict_memory, Task then) override;
  void set_pool(const ApteamPtr& team, const std::vector<pid_t>& pes, const gang::Places& places,
                const CpuSet& pool, const std::shared_ptr<migrate::Floating>& threads,
                Task then) override;
  void limit_memory(const ApteamPtr& team, const kernel::Confinement& confinement,
                    Task then) override;
  void leave_free(Bytes reserve, Bytes promised) override;
  void destroy(const kernel::ApteamRecord& record, const ApteamPtr& team,
               std::function<void(const Teardown&)> then) override;
  void move(const ApteamPtr& team, const migrate::Relocation& relocation,
            const std::shared_ptr<migrate::Progress>& progress,
            std::function<void(const migrate::Outcome&)> then) override;

 private:
  struct Mover {
    std::shared_ptr<migrate::Progress> progress;
    std::jthread thread;
  };

  void refresh_mirrors_soon();

  EventLoop& loop_;
  const kernel::Backend& backend_;
  const std::string boot_id_ = kernel::boot_id();
  const std::vector<std::string> caveats_ = backend_.caveats();
  const bool measures_threads_ = kernel::has_thread_counters();
  Worker cgroup_worker_{"cgroups"};
  std::list<Mover> movers_;

  // The cgroup worker's own.
  kernel::Mirrors mirrors_;
  Timer next_refresh_{cgroup_worker_.loop()};
  std::vector<std::string> mirror_failures_;
};

}  // namespace psched::daemon

#include "psched/daemon/runtime/linux_kernel.h"

#include <unistd.h>

#include <utility>

#include "config/error.h"
#include "kernel_iface/realtime.h"
#include "migrate/pins.h"
#include "psched/daemon/runtime/log.h"
#include "psched/protocol/messages.h"

namespace psched::daemon {
namespace {

class LinuxProcess final : public WatchedProcess {
 public:
  LinuxProcess(EventLoop& loop, kernel::Process process, Task ended)
      : process_(std::move(process)), next_look_(loop) {
    if (const auto pidfd = process_.pidfd()) {
      watch_.emplace(loop, *pidfd).when_readable(std::move(ended));
    } else {
      look_later({}, std::move(ended));
    }
  }

  void signal(int number) const override { process_.signal(number); }
  void relay(int number) const override { process_.queue_signal(protocol::relay_signal(), number); }

 private:
  void look_later(Duration waited, Task ended) {
    const Duration pause = kernel::Process::pause_after(waited);
    next_look_.after(pause, [this, waited = waited + pause, ended = std::move(ended)] {
      process_.ended() ? ended() : look_later(waited, ended);
    });
  }

  kernel::Process process_;
  std::optional<Watch> watch_;
  Timer next_look_;
};

// What `work` throws, as text; empty if it throws nothing.
std::string failure_of(const Task& work) try {
  work();
  return {};
} catch (const std::exception& error) {
  return error.what();
}

ApteamPtr gather_apteam(const kernel::ApteamRecord& record) try {
  return kernel::Apteam::gather(record);
} catch (const std::system_error& error) {
  // Without root, we may move a process only within the subtree that was delegated to us, and the
  // same user's next login may lie outside it.
  if (geteuid() == 0 || error.code() != std::errc::permission_denied) throw;
  kernel::Apteam(record).destroy();
  return kernel::Apteam::gather({.roots = record.roots, .shepherd = record.shepherd});
}

}  // namespace

LinuxKernel::~LinuxKernel() {
  for (const Mover& mover : movers_) mover.progress->abandoned = true;
  cgroup_worker_.finish();
}

gang::Sharing LinuxKernel::sharing() const {
  if (!measures_threads_) return gang::Sharing::none;
  return backend_.controls_cpu_time() ? gang::Sharing::weighted : gang::Sharing::equal;
}

kernel::ProcessId LinuxKernel::process_of(const Peer& peer) const {
  const auto found = peer.pid > 0 ? kernel::Process::open(peer.pid) : std::nullopt;
  if (!found || kernel::real_user(peer.pid) != peer.uid || found->ended()) {
    throw Error(
        "the daemon cannot see the process that connected; run it in the daemon's pid namespace, "
        "and not set-uid");
  }
  return found->id();
}

std::optional<kernel::ProcessId> LinuxKernel::child_of(kernel::ProcessId parent, pid_t child,
                                                       UserId uid) const {
  const auto process = child > 0 ? kernel::Process::open(child) : std::nullopt;
  const auto found = process ? stat(child) : std::nullopt;
  // Asked last: while both live, what was read by their pids was theirs.
  const bool is_child = found && found->parent == parent.pid && kernel::real_user(child) == uid &&
                        !process->ended() && kernel::Process::open(parent);
  return is_child ? std::optional(process->id()) : std::nullopt;
}

std::unique_ptr<WatchedProcess> LinuxKernel::watch(kernel::ProcessId process, Task ended) {
  auto opened = kernel::Process::open(process);
  if (!opened) return nullptr;
  return std::make_unique<LinuxProcess>(loop_, std::move(*opened), std::move(ended));
}

ApteamPtr LinuxKernel::open_apteam(const kernel::ApteamRecord& record) {
  cgroup_worker_.post([this, mirrors = record.mirrors] {
    mirrors_.adopt(mirrors);
    refresh_mirrors_soon();
  });
  return std::make_shared<kernel::Apteam>(record);
}

void LinuxKernel::refresh_mirrors_soon() {
  constexpr auto kPeriod = std::chrono::seconds(2);
  if (mirrors_.empty() || next_refresh_.pending()) return;
  next_refresh_.after(kPeriod, [this] {
    const std::vector<std::string> before = std::exchange(mirror_failures_, mirrors_.refresh());
    for (const std::string& failure : mirror_failures_) {
      if (before.empty()) log::warning("a submitter's changed limit is not followed: {}", failure);
    }
    refresh_mirrors_soon();
  });
}

void LinuxKernel::make_groups(const kernel::ApteamRecord& record,
                              const kernel::Confinement& confinement, Prepared then) {
  cgroup_worker_.post([this, record, confinement, then = std::move(then)] {
    const std::string failure = failure_of([&] {
      mirrors_.make(record.mirrors);
      kernel::Apteam::prepare(record, confinement);
    });
    refresh_mirrors_soon();
    loop_.post([then, failure] { then(failure); });
  });
}

void LinuxKernel::gather_roots(const kernel::ApteamRecord& record, const kernel::HardLimits& limits,
                               Gathered then) {
  cgroup_worker_.post([this, record, limits, then = std::move(then)] {
    ApteamPtr team;
    const std::string failure = failure_of([&] {
      team = gather_apteam(record);
      for (const kernel::ProcessId root : record.roots) kernel::lower_hard_limits(root, limits);
    });
    loop_.post([then, team, failure] { then(team, failure); });
  });
}

void LinuxKernel::join(const ApteamPtr& team, Prepared then) {
  cgroup_worker_.post([this, team, then = std::move(then)] {
    const std::string failure = failure_of([&] { team->join(); });
    loop_.post([then, failure] { then(failure); });
  });
}

void LinuxKernel::take_guest(const ApteamPtr& team, kernel::ProcessId guest, Prepared then) {
  cgroup_worker_.post([this, team, guest, then = std::move(then)] {
    const std::string failure = failure_of([&] { team->take_guest(guest); });
    loop_.post([then, failure] { then(failure); });
  });
}

void LinuxKernel::rebind(const ApteamPtr& team, const std::vector<pid_t>& pes,
                         const gang::Places& places, bool strict_memory, Task then) {
  cgroup_worker_.post([=, this, then = std::move(then)]() mutable {
    const std::string failure = failure_of([&] {
      migrate::rebind(*team, pes, places);
      if (strict_memory) team->confine(gang::numa_of(places));
    });
    if (!failure.empty()) log::debug("an application could not be bound anew: {}", failure);
    loop_.post(std::move(then));
  });
}

void LinuxKernel::set_pool(const ApteamPtr& team, const std::vector<pid_t>& pes,
                           const gang::Places& places, const CpuSet& pool,
                           const std::shared_ptr<migrate::Floating>& threads, Task then) {
  cgroup_worker_.post([=, this, then = std::move(then)]() mutable {
    const std::string failure = failure_of([&] { threads->set_pool(*team, pes, places, pool); });
    if (!failure.empty()) log::debug("an application's pool could not be changed: {}", failure);
    loop_.post(std::move(then));
  });
}

void LinuxKernel::limit_memory(const ApteamPtr& team, const kernel::Confinement& confinement,
                               Task then) {
  cgroup_worker_.post([=, this, then = std::move(then)]() mutable {
    const std::string failure = failure_of([&] {
      const std::optional<kernel::MemoryControl> memory = team->memory();
      if (memory && confinement.memory) memory->limit(*confinement.memory, confinement.dies_whole);
    });
    if (!failure.empty()) log::debug("an application's limit could not be changed: {}", failure);
    loop_.post(std::move(then));
  });
}

void LinuxKernel::leave_free(Bytes reserve, Bytes promised) {
  if (const auto memory = backend_.memory())
    cgroup_worker_.post([=] { memory->leave_free(reserve, promised); });
}

void LinuxKernel::destroy(const kernel::ApteamRecord& record, const ApteamPtr& team,
                          std::function<void(const Teardown&)> then) {
  cgroup_worker_.post([this, record, team, then = std::move(then)] {
    Teardown teardown;
    const std::string failure = failure_of([&] {
      const ApteamPtr opened = team ? team : std::make_shared<kernel::Apteam>(record);
      teardown.cpu_time = opened->freezer().cpu_time();
      const std::optional<kernel::MemoryControl> memory = opened->memory();
      teardown.lost_a_process = memory && memory->lost_a_process();
      teardown.killed_at_memory_limit = teardown.lost_a_process && memory->killed_at_limit();
      teardown.gone = opened->destroy();
    });
    if (!failure.empty()) log::debug("an application could not be cleared up yet: {}", failure);
    loop_.post([then, teardown] { then(teardown); });
  });
}

void LinuxKernel::move(const ApteamPtr& team, const migrate::Relocation& relocation,
                       const std::shared_ptr<migrate::Progress>& progress,
                       std::function<void(const migrate::Outcome&)> then) {
  const auto mover = movers_.insert(movers_.end(), {progress});
  mover->thread = std::jthread([=, this, then = std::move(then)] {
    pthread_setname_np(pthread_self(), "mover");
    if (relocation.changes_numa()) kernel::run_ordinarily();
    migrate::Outcome outcome;
    const std::string failure =
        failure_of([&] { outcome = migrate::carry_out(*team, relocation, *progress); });
    if (!failure.empty()) outcome.trouble = failure;
    loop_.post([this, mover, then, outcome] {
      movers_.erase(mover);
      then(outcome);
    });
  });
}

}  // namespace psched::daemon

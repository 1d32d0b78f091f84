#include "psched/daemon/outside/outside_thread.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "config/spelling.h"
#include "kernel_iface/clock.h"
#include "kernel_iface/session.h"
#include "psched/daemon/runtime/log.h"

namespace psched::daemon {
namespace {

// The kernel's own threads are in no session, and have no memory.
bool is_kernel_thread(const kernel::ProcessStat& process) {
  return process.session == 0 && process.resident == 0;
}

std::optional<UserId> owner_of(pid_t pid) {
  struct stat folder {};
  if (stat(fmt::format("/proc/{}", pid).c_str(), &folder) != 0) return std::nullopt;
  return folder.st_uid;
}

}  // namespace

OutsideThread::OutsideThread(Loop& control, const kernel::Backend& backend,
                             const AppJournal& journal)
    : control_(control), journal_(journal), hierarchy_(backend.unified_hierarchy()) {
  if (!hierarchy_) return;
  auto freezer =
      std::make_unique<kernel::OutsideFreezer>(*hierarchy_, journal.outside_group_name());
  freezer_ = freezer.get();
  team_ = std::make_shared<kernel::Apteam>(kernel::ApteamRecord{}, std::move(freezer));
}

Worker& OutsideThread::worker() { return worker_ ? *worker_ : worker_.emplace("outside"); }

void OutsideThread::scan(std::function<void(const ProcessScan&)> then) {
  worker().post([this, then = std::move(then)] {
    const Duration worked_before = kernel::thread_cpu_time();
    scanned_.clear();
    if (freezer_ != nullptr)
      std::ranges::copy(freezer_->processes(), inserter(scanned_, scanned_.end()));
    ProcessScan found{.taken = kernel::now()};
    for (kernel::ProcessStat& process : kernel::all_processes()) {
      const pid_t pid = process.id.pid;
      const auto owner = is_kernel_thread(process) ? std::nullopt : owner_of(pid);
      if (owner) found.processes.push_back({std::move(process), *owner, scanned_.contains(pid)});
    }
    found.cost = kernel::thread_cpu_time() - worked_before;
    control_.post([then, found = std::move(found)] { then(found); });
  });
}

std::string OutsideThread::obstacle(const std::string& scope) const {
  if (!hierarchy_ || geteuid() != 0) return "it needs a root daemon with the cgroup2 back end";
  if (hierarchy_->group(scope).exists()) return {};
  return fmt::format("there is no cgroup '{}'; set /Outside/Cgroup to the one that logins are in",
                     excerpt(scope));
}

void OutsideThread::control(std::vector<kernel::ProcessId> wanted, const std::string& scope) {
  if (freezer_ == nullptr) return;
  worker().post([this, wanted = std::move(wanted), scope] {
    std::set<pid_t> taken;
    for (const kernel::ProcessId process : wanted) take(process, scope, taken);
    // One that was born there since the scan is judged at the next.
    freezer_->keep_only([&](pid_t pid) {
      return taken.contains(pid) || (!taken.empty() && !scanned_.contains(pid));
    });
  });
}

void OutsideThread::take(kernel::ProcessId process, const std::string& scope,
                         std::set<pid_t>& taken) try {
  const std::optional<kernel::Cgroup> group = freezer_->group_for(process.pid, scope);
  if (!group || !kernel::Process::open(process)) return;
  if (!scanned_.contains(process.pid)) {
    // Nothing may be frozen that the guardian would not know to thaw.
    journal_.add({.outside = {group->path()}});
    freezer_->take(process.pid, *group);
  }
  taken.insert(process.pid);
} catch (const std::exception& error) {
  const bool has_ended = !kernel::stat_process(process.pid);
  if (!has_ended && std::exchange(last_failure_, error.what()) != error.what())
    log::warning("process {} bypasses aprun, and cannot be controlled: {}", process.pid,
                 error.what());
}

GangPtr OutsideThread::make_gang() {
  return std::make_shared<Gang>(gang::kOutsideGang, team_, Duration());
}

}  // namespace psched::daemon

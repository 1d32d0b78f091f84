#include "psched/daemon/outside/outside_thread.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "config/spelling.h"
#include "kernel_iface/clock.h"
#include "kernel_iface/logins.h"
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
  if (geteuid() == 0) logins_.emplace(*hierarchy_, journal.outside_group_name());
  auto freezer = std::make_unique<kernel::OutsideFreezer>();
  freezer_ = freezer.get();
  team_ = std::make_shared<kernel::Apteam>(kernel::ApteamRecord{}, std::move(freezer));
}

OutsideThread::~OutsideThread() {
  if (worker_) worker_->finish();
}

Worker& OutsideThread::worker() { return worker_ ? *worker_ : worker_.emplace("outside"); }

void OutsideThread::scan(const std::string& scope, std::function<void(const ProcessScan&)> then) {
  worker().post([this, scope, then = std::move(then)] {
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
    if (logins_) logins_->annotate(found, scope);
    found.cost = kernel::thread_cpu_time() - worked_before;
    control_.post([then, found = std::move(found)] { then(found); });
  });
}

std::string OutsideThread::obstacle(const std::string& scope) const {
  if (!hierarchy_ || !logins_) return "it needs a root daemon with the cgroup2 back end";
  if (hierarchy_->group(scope).exists()) return {};
  return fmt::format("there is no cgroup '{}'; set /Outside/Cgroup to the one that logins are in",
                     excerpt(scope));
}

void OutsideThread::watch(const std::optional<std::string>& scope, Task rose) {
  worker().post([this, &loop = worker().loop(), scope, rose = std::move(rose)] {
    next_watch_.emplace(loop);
    if (scope) keep_watching(*scope, rose);
  });
}

void OutsideThread::keep_watching(const std::string& scope, const Task& rose) {
  constexpr auto kWatchPeriod = std::chrono::milliseconds(100);
  if (logins_.value().load_has_risen(scope)) control_.post(rose);
  next_watch_.value().after(kWatchPeriod, [this, scope, rose] { keep_watching(scope, rose); });
}

void OutsideThread::control(std::vector<ProcessSample> wanted) {
  if (freezer_ == nullptr) return;
  worker().post([this, wanted = std::move(wanted)] {
    std::set<pid_t> taken;
    for (const ProcessSample& process : wanted) take(process, taken);
    // One that was born there since the scan is judged at the next.
    freezer_->keep_only([&](pid_t pid) {
      return taken.contains(pid) || (!taken.empty() && !scanned_.contains(pid));
    });
  });
}

// Nothing may be frozen that the guardian would not know to thaw.
kernel::Cgroup OutsideThread::note_login(const std::string& session) const {
  kernel::Cgroup group = kernel::Cgroup(session).child(journal_.outside_group_name());
  journal_.add({.outside = {group.path()}});
  return group;
}

void OutsideThread::take(const ProcessSample& process, std::set<pid_t>& taken) try {
  const pid_t pid = process.stat.id.pid;
  if (!scanned_.contains(pid)) {
    const std::string& session = process.login->session;
    const auto group = hierarchy_.value().group_of(pid);
    if (!group || group->path() != session || !kernel::Process::open(process.stat.id)) return;
    freezer_->take(pid, note_login(session));
  }
  taken.insert(pid);
} catch (const std::exception& error) {
  const pid_t pid = process.stat.id.pid;
  if (kernel::stat_process(pid) && std::exchange(last_failure_, error.what()) != error.what())
    log::warning("process {} bypasses aprun, and cannot be controlled: {}", pid, error.what());
}

std::string OutsideThread::plan_group(const std::string& session, Apid apid) {
  return kernel::group_for_found(kernel::Cgroup(session), note_login(session).name(), apid).path();
}

std::optional<int> OutsideThread::pending_signal(pid_t pid) const {
  return kernel::pending_signal(pid);
}

GangPtr OutsideThread::make_gang() {
  return std::make_shared<Gang>(gang::kOutsideGang, team_, Duration());
}

}  // namespace psched::daemon

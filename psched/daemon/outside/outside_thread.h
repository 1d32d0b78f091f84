// Reads /proc and moves processes between cgroups on a thread of its own, which it starts only when
// there is outside work to look at.
#pragma once

#include <optional>
#include <set>

#include "kernel_iface/outside_freezer.h"
#include "psched/daemon/outside/outside_port.h"
#include "psched/daemon/runtime/event_loop.h"
#include "psched/daemon/storage/app_journal.h"

namespace psched::daemon {

class OutsideThread final : public OutsidePort {
 public:
  OutsideThread(Loop& control, const kernel::Backend& backend, const AppJournal& journal);

  void scan(std::function<void(const ProcessScan&)> then) override;
  std::string obstacle(const std::string& scope) const override;
  void control(std::vector<kernel::ProcessId> wanted, const std::string& scope) override;
  GangPtr make_gang() override;

 private:
  Worker& worker();
  void take(kernel::ProcessId process, const std::string& scope, std::set<pid_t>& taken);

  Loop& control_;
  const AppJournal& journal_;
  std::optional<kernel::Hierarchy> hierarchy_;
  // Both are null without cgroup v2. The first owns the second.
  std::shared_ptr<kernel::Apteam> team_;
  kernel::OutsideFreezer* freezer_ = nullptr;
  // The worker's own.
  std::set<pid_t> scanned_;  // The controlled ones, at the last scan.
  std::string last_failure_;
  std::optional<Worker> worker_;
};

}  // namespace psched::daemon

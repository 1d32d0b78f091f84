// Reads /proc and moves processes between cgroups on a thread of its own, which it starts only when
// there is outside work to look at, or to watch for.
#pragma once

#include <optional>
#include <set>

#include "kernel_iface/outside_freezer.h"
#include "psched/daemon/outside/login_survey.h"
#include "psched/daemon/runtime/event_loop.h"
#include "psched/daemon/storage/app_journal.h"

namespace psched::daemon {

class OutsideThread final : public OutsidePort {
 public:
  OutsideThread(Loop& control, const kernel::Backend& backend, const AppJournal& journal);
  ~OutsideThread() override;

  void scan(const std::string& scope, std::function<void(const ProcessScan&)> then) override;
  std::string obstacle(const std::string& scope) const override;
  void watch(const std::optional<std::string>& scope, Task rose) override;
  void control(std::vector<ProcessSample> wanted) override;
  GangPtr make_gang() override;
  std::string plan_group(const std::string& session, Apid apid) override;
  std::optional<int> pending_signal(pid_t pid) const override;

 private:
  Worker& worker();
  void keep_watching(const std::string& scope, const Task& rose);
  kernel::Cgroup note_login(const std::string& session) const;
  void take(const ProcessSample& process, std::set<pid_t>& taken);

  Loop& control_;
  const AppJournal& journal_;
  std::optional<kernel::Hierarchy> hierarchy_;
  // Both are null without cgroup v2. The first owns the second.
  std::shared_ptr<kernel::Apteam> team_;
  kernel::OutsideFreezer* freezer_ = nullptr;
  // The worker's own.
  std::set<pid_t> scanned_;  // The controlled ones, at the last scan.
  std::string last_failure_;
  std::optional<LoginSurvey> logins_;
  std::optional<Worker> worker_;
  std::optional<Timer> next_watch_;
};

}  // namespace psched::daemon

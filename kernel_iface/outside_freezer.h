// Freezes processes that belong to no apteam. Each goes into a v2 group of ours directly beneath
// the one that it was in, so that it stays in its systemd unit, under that unit's limits and
// accounts. Any thread may call.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "kernel_iface/freezer.h"
#include "kernel_iface/realtime.h"

namespace psched::kernel {

class OutsideFreezer final : public Freezer {
 public:
  // `name` is that of our groups.
  OutsideFreezer(Hierarchy hierarchy, std::string name)
      : hierarchy_(std::move(hierarchy)), name_(std::move(name)) {}
  ~OutsideFreezer() override;

  // These may wait for the kernel, and only one thread may call them.
  // The group that take() would put it in. None if it is not within `scope`.
  std::optional<Cgroup> group_for(pid_t pid, const std::string& scope) const;
  void take(pid_t pid, const Cgroup& group);
  // Puts every other member back where it came from, and removes the groups that this empties.
  void keep_only(const std::function<bool(pid_t)>& keeps);

  void freeze() override { change_to(true); }
  void thaw() override { change_to(false); }
  bool frozen() override;
  std::vector<pid_t> processes() override;

 private:
  void change_to(bool frozen);
  std::vector<Cgroup> groups();

  Hierarchy hierarchy_;
  std::string name_;
  InheritingMutex mutex_;
  std::map<std::string, std::unique_ptr<Freezer>> freezers_;  // By the group's path.
  bool frozen_ = false;
};

// Thaws such a group, puts its members back, and removes it.
void dissolve(const Cgroup& group);

}  // namespace psched::kernel

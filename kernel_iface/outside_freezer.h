// Freezes processes that belong to no apteam. Each goes into a v2 group of ours directly beneath
// the one that it was in, so that it stays in its systemd unit, under that unit's limits and
// accounts. Any thread may call.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "kernel_iface/freezer.h"
#include "kernel_iface/masks.h"
#include "kernel_iface/realtime.h"

namespace psched::kernel {

class OutsideFreezer final : public Freezer {
 public:
  ~OutsideFreezer() override;

  // These may wait for the kernel, and only one thread may call them.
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

  InheritingMutex mutex_;
  std::map<std::string, std::unique_ptr<Freezer>> freezers_;  // By the group's path.
  bool frozen_ = false;
};

// A job that is found in a login gets a group of its own beside that one, which is called `name`.
Cgroup group_for_found(const Cgroup& login, const std::string& name, Apid apid);
std::optional<Apid> found_in(const Cgroup& group, const std::string& name);

// Thaws such a group, puts its members back, and removes it. False if it is still there.
bool dissolve(const Cgroup& group, const std::optional<Masks>& masks = {});

}  // namespace psched::kernel

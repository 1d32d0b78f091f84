#include "kernel_iface/outside_freezer.h"

#include <algorithm>
#include <mutex>

#include "config/error.h"
#include "kernel_iface/kernel_text.h"

namespace psched::kernel {
namespace {

// Each keeps files open, and lengthens every switch.
constexpr std::size_t kMostOutsideGroups = 64;

void put_back(pid_t pid, const Cgroup& group) {
  group.parent().try_write("cgroup.procs", std::to_string(pid));
}

}  // namespace

Cgroup group_for_found(const Cgroup& login, const std::string& name, Apid apid) {
  return login.child(fmt::format("{}.app{}", name, apid));
}

std::optional<Apid> found_in(const Cgroup& group, const std::string& name) {
  const std::string prefix = name + ".app";
  if (!group.name().starts_with(prefix)) return std::nullopt;
  return Apid(leading_number(group.name().substr(prefix.size())));
}

bool dissolve(const Cgroup& group, const std::optional<Masks>& masks) {
  // Members may fork while we move them.
  constexpr int kMostRounds = 100;
  group.try_write("cgroup.freeze", "0");
  for (int round = 0; round < kMostRounds; ++round) {
    if (group.remove()) return true;
    for (const pid_t pid : group.members()) {
      // First for what it forks meanwhile, and again since the monitor rebinds members.
      if (masks) masks->restore(pid);
      put_back(pid, group);
      if (masks) masks->restore(pid);
    }
  }
  return false;
}

OutsideFreezer::~OutsideFreezer() {
  for (const auto& [path, freezer] : freezers_) dissolve(Cgroup(path));
}

void OutsideFreezer::take(pid_t pid, const Cgroup& group) {
  if (!freezers_.contains(group.path())) {
    if (freezers_.size() == kMostOutsideGroups)
      throw Error("processes of {} sessions take turns already", kMostOutsideGroups);
    group.make();
    std::unique_ptr<Freezer> freezer = Freezer::cgroup2(group);
    const std::scoped_lock lock(mutex_);
    frozen_ ? freezer->freeze() : freezer->thaw();
    freezers_.emplace(group.path(), std::move(freezer));
  }
  group.admit(pid);
}

void OutsideFreezer::keep_only(const std::function<bool(pid_t)>& keeps) {
  for (const Cgroup& group : groups()) {
    const std::vector<pid_t> members = group.members();
    if (std::ranges::any_of(members, keeps)) {
      for (const pid_t pid : members) {
        if (!keeps(pid)) put_back(pid, group);
      }
      continue;
    }
    {
      const std::scoped_lock lock(mutex_);
      freezers_.erase(group.path());
    }
    dissolve(group);
  }
}

void OutsideFreezer::change_to(bool frozen) {
  const std::scoped_lock lock(mutex_);
  frozen_ = frozen;
  for (const auto& [path, freezer] : freezers_) frozen ? freezer->freeze() : freezer->thaw();
}

bool OutsideFreezer::frozen() {
  const std::scoped_lock lock(mutex_);
  return std::ranges::all_of(freezers_, [](const auto& each) { return each.second->frozen(); });
}

std::vector<Cgroup> OutsideFreezer::groups() {
  const std::scoped_lock lock(mutex_);
  std::vector<Cgroup> all;
  all.reserve(freezers_.size());
  for (const auto& [path, freezer] : freezers_) all.emplace_back(path);
  return all;
}

std::vector<pid_t> OutsideFreezer::processes() {
  std::vector<pid_t> pids;
  for (const Cgroup& group : groups()) std::ranges::copy(group.members(), back_inserter(pids));
  return pids;
}

}  // namespace psched::kernel

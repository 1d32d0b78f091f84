// The back end that needs no privilege: SIGSTOP and SIGCONT, sent through pidfds.

#include <algorithm>
#include <csignal>
#include <map>
#include <mutex>
#include <set>
#include <system_error>
#include <utility>

#include "kernel_iface/freezer.h"
#include "kernel_iface/realtime.h"
#include "kernel_iface/self_process.h"

namespace psched::kernel {
namespace {

// The shepherds of all open apteams. One may descend from another, whose members end there.
class Shepherds {
 public:
  static Shepherds& all() {
    static Shepherds shepherds;
    return shepherds;
  }
  void add(ProcessId id) {
    const std::scoped_lock lock(mutex_);
    ids_.emplace(id.pid, id.started);
  }
  void remove(ProcessId id) {
    const std::scoped_lock lock(mutex_);
    ids_.erase(ids_.find({id.pid, id.started}));
  }
  bool contains(ProcessId id) {
    const std::scoped_lock lock(mutex_);
    return ids_.contains({id.pid, id.started});
  }

 private:
  InheritingMutex mutex_;
  std::multiset<std::pair<pid_t, std::uint64_t>> ids_;
};

class SignalFreezer final : public Freezer {
 public:
  SignalFreezer(const std::vector<ProcessId>& roots, bool shepherd)
      : shepherd_(shepherd && !roots.empty() ? roots[0] : ProcessId{}) {
    for (const ProcessId root : roots) {
      if (auto process = Process::open(root)) members_.emplace(root.pid, std::move(*process));
    }
    // An earlier daemon may have left some stopped, for our first thaw to find.
    refresh();
    Shepherds::all().add(shepherd_);
  }
  ~SignalFreezer() override { Shepherds::all().remove(shepherd_); }

  void freeze() override {
    const std::scoped_lock lock(mutex_);
    drop_inner_apteams();
    stopping_ = true;
    for (const auto& [pid, process] : members_) stop(pid, process);
  }
  void thaw() override {
    const std::scoped_lock lock(mutex_);
    drop_inner_apteams();
    stopping_ = false;
    signal_all(SIGCONT);
    spared_.clear();
  }
  bool spare_debugged(bool on) override {
    const std::scoped_lock lock(mutex_);
    sparing_ = on;
    return !on && !std::exchange(spared_, {}).empty();
  }
  bool frozen() override {
    const std::scoped_lock lock(mutex_);
    // One that sleeps with SIGSTOP pending, as a parent in vfork does, cannot run either.
    // One that dumps core takes no signal, and is not waited for.
    for (const auto& [pid, process] : members_) {
      const auto stat = is_left_alone(pid) ? std::nullopt : stat_process(pid);
      if (stat && stat->state == 'R' && !is_dumping_core(pid)) return false;
    }
    return !refresh();
  }

  bool freezes_new_children() const override { return false; }
  void find_members() override {
    const std::scoped_lock lock(mutex_);
    refresh();
  }

  void add_member(ProcessId id) override {
    const std::scoped_lock lock(mutex_);
    auto process = Process::open(id);
    if (!process) return;
    if (stopping_) stop(id.pid, *process);
    members_.insert_or_assign(id.pid, std::move(*process));
  }

  std::vector<pid_t> processes() override {
    const std::scoped_lock lock(mutex_);
    refresh();
    std::vector<pid_t> pids;
    for (const auto& [pid, process] : members_) pids.push_back(pid);
    return pids;
  }
  void kill() override {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
    sparing_ = false;
    spared_.clear();
    signal_all(SIGSTOP);
    // A child that we have not seen would be lost once its parent is dead.
    for (int round = 0; round < 8 && refresh(); ++round) continue;
    signal_all(SIGKILL);
    // The shepherd goes last, as it inherits the orphans.
    if (members_.size() == 1) members_.begin()->second.signal(SIGKILL);
  }

 private:
  bool is_left_alone(pid_t pid) const { return pid == shepherd_.pid || spared_.contains(pid); }

  void stop(pid_t pid, const Process& process) {
    if (pid == shepherd_.pid) return;
    if (sparing_ && is_traced(pid)) {
      spared_.insert(pid);
    } else {
      process.signal(SIGSTOP);
    }
  }

  void signal_all(int number) const {
    for (const auto& [pid, process] : members_) {
      if (!is_left_alone(pid)) process.signal(number);
    }
  }

  bool is_inner_shepherd(ProcessId id) const {
    return id != shepherd_ && Shepherds::all().contains(id);
  }

  // A shepherd is forked before it has an apteam, so it may have been taken for a member.
  void drop_inner_apteams() {
    std::vector<pid_t> inner;
    for (const auto& [pid, process] : members_) {
      if (!is_inner_shepherd(process.id())) continue;
      inner.push_back(pid);
      std::ranges::copy(descendants(pid), back_inserter(inner));
    }
    for (const pid_t pid : inner) {
      const auto member = members_.extract(pid);
      if (member && stopping_) member.mapped().signal(SIGCONT);
    }
  }

  // Drops the members that have ended and takes in their new children. True if there were any.
  bool refresh() {
    std::erase_if(members_, [](const auto& member) { return member.second.ended(); });
    drop_inner_apteams();
    std::vector<pid_t> unvisited;
    for (const auto& [pid, process] : members_) unvisited.push_back(pid);
    const ChildFinder finder;
    bool grew = false;
    while (!unvisited.empty()) {
      const pid_t parent = unvisited.back();
      unvisited.pop_back();
      for (const pid_t child : finder.children_of(parent)) {
        if (members_.contains(child) || !take_in(child)) continue;
        unvisited.push_back(child);
        grew = true;
      }
    }
    return grew;
  }

  bool take_in(pid_t pid) try {
    auto process = Process::open(pid);
    // Either pid may have been reused since we read the list.
    const auto stat = process ? stat_process(pid) : std::nullopt;
    const auto parent = stat ? members_.find(stat->parent) : members_.end();
    if (parent == members_.end() || parent->second.ended() || process->ended()) return false;
    if (is_inner_shepherd(process->id())) return false;
    if (stopping_) stop(pid, *process);
    members_.emplace(pid, std::move(*process));
    return true;
  } catch (const std::system_error&) {
    return false;  // Out of descriptors: it runs on, and the next look tries again.
  }

  InheritingMutex mutex_;
  ProcessId shepherd_;
  std::map<pid_t, Process> members_;
  bool stopping_ = false;
  bool sparing_ = false;
  std::set<pid_t> spared_;  // By the present freeze.
};

}  // namespace

std::unique_ptr<Freezer> Freezer::signals(const std::vector<ProcessId>& roots, bool shepherd) {
  return std::make_unique<SignalFreezer>(roots, shepherd);
}

}  // namespace psched::kernel

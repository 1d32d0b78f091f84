// A kernel of made-up processes and apteams, in which any call can be made to fail or to wait.
#pragma once

#include <algorithm>
#include <csignal>
#include <map>
#include <set>

#include "config/error.h"
#include "psched/daemon/runtime/kernel.h"

namespace psched::daemon {

class FakeKernel final : public Kernel {
 public:
  struct Process {
    pid_t parent = 0;
    UserId uid = 0;
    bool stopped = false;
    std::vector<int> signals;
    std::vector<std::weak_ptr<Task>> on_end;
  };
  struct Group {
    bool frozen = false;
    std::vector<pid_t> members;
    gang::Places bound_to;
    CpuSet pool;
  };

  explicit FakeKernel(Loop& loop) : loop_(loop) {}

  pid_t spawn(UserId uid, pid_t parent = 0) {
    processes[++last_pid_] = {parent, uid};
    return last_pid_;
  }
  void end(pid_t pid) {
    const auto gone = processes.extract(pid);
    if (!gone) return;
    for (const std::weak_ptr<Task>& weak : gone.mapped().on_end) {
      notify([weak] {
        if (const auto task = weak.lock()) (*task)();
      });
    }
  }
  // Lets the calls that `paused` has held up go on.
  void resume() {
    paused = false;
    for (Task& task : std::exchange(waiting_, {})) loop_.post(std::move(task));
  }
  void forget_calls() { waiting_.clear(); }

  // Where the work is done, and how the loop hears of a process's end. The simulation has threads
  // of its own for these.
  std::function<void(Task)> on_cgroup_thread = [this](Task task) { later(std::move(task)); };
  std::function<void(Task)> on_new_thread = on_cgroup_thread;
  std::function<void(Task)> notify = [this](Task task) { loop_.post(std::move(task)); };

  std::map<pid_t, Process> processes;
  std::map<std::string, Group> groups;
  std::set<std::string> failing;  // The names of calls.
  std::string boot = "boot";
  bool paused = false;
  bool unkillable = false;
  Duration cpu_time{};
  unsigned rebinds = 0;
  gang::Sharing can_share = gang::Sharing::none;

  std::string backend_name() const override { return "fake"; }
  std::vector<std::string> caveats() const override { return {}; }
  gang::Sharing sharing() const override { return can_share; }
  std::string boot_id() const override { return boot; }

  kernel::ProcessId process_of(const Peer& peer) const override {
    return stat(peer.pid).value().id;
  }
  std::optional<kernel::ProcessId> child_of(kernel::ProcessId parent, pid_t child,
                                            UserId uid) const override {
    check("child_of");
    const auto found = processes.find(child);
    if (found == processes.end() || found->second.parent != parent.pid || found->second.uid != uid)
      return std::nullopt;
    return kernel::ProcessId{child};
  }
  std::optional<kernel::ProcessStat> stat(pid_t pid) const override {
    const auto found = processes.find(pid);
    if (found == processes.end()) return std::nullopt;
    return kernel::ProcessStat{.id = {pid},
                               .state = found->second.stopped ? 'T' : 'S',
                               .parent = found->second.parent,
                               .session = pid};
  }
  std::vector<kernel::ProcessStat> ancestry(pid_t pid) const override {
    std::vector<kernel::ProcessStat> line;
    for (auto next = stat(pid); next; next = stat(next->parent)) line.push_back(*next);
    return line;
  }
  std::map<pid_t, pid_t> threads_beneath(pid_t /*pid*/) const override { return {}; }
  kernel::Mark job_mark(pid_t /*pid*/) const override { return {}; }
  std::optional<CpuSet> cpuset_of(pid_t /*pid*/) const override { return std::nullopt; }
  std::unique_ptr<WatchedProcess> watch(kernel::ProcessId process, Task ended) override {
    check("watch");
    if (!processes.contains(process.pid)) return nullptr;
    return std::make_unique<Watched>(*this, process.pid, std::move(ended));
  }

  kernel::Origin origin_of(pid_t /*pid*/) const override { return {}; }
  kernel::ApteamRecord plan_apteam(const std::string& name, const kernel::Origin& /*origin*/,
                                   kernel::Birth /*birth*/,
                                   const kernel::DeviceFilter& /*filter*/) const override {
    check("plan_apteam");
    return {.kind = BackendKind::cgroup2, .freezer = "/" + name, .cpu = "/" + name};
  }
  ApteamPtr open_apteam(const kernel::ApteamRecord& record) override {
    return std::make_shared<kernel::Apteam>(record,
                                            std::make_unique<Freezer>(*this, record.freezer));
  }
  void make_groups(const kernel::ApteamRecord& record, const kernel::Confinement& /*confinement*/,
                   Prepared then) override {
    on_cgroup_thread([=, this] {
      groups[record.freezer];
      answer(then, failure_of("make_groups"));
    });
  }
  void gather_roots(const kernel::ApteamRecord& record, const kernel::HardLimits& /*limits*/,
                    Gathered then) override {
    on_cgroup_thread([=, this] {
      if (!record.joins_late) admit_roots(record);
      answer(then, open_apteam(record), failure_of("gather_roots"));
    });
  }
  void join(const ApteamPtr& team, Prepared then) override {
    on_cgroup_thread([=, this] {
      admit_roots(team->record());
      answer(then, failure_of("join"));
    });
  }
  void take_guest(const ApteamPtr& /*team*/, kernel::ProcessId /*guest*/, Prepared then) override {
    on_cgroup_thread([=, this] { answer(then, failure_of("take_guest")); });
  }
  void set_pool(const ApteamPtr& team, const std::vector<pid_t>& /*pes*/,
                const gang::Places& /*places*/, const CpuSet& pool,
                const std::shared_ptr<migrate::Floating>& /*threads*/, Task then) override {
    on_cgroup_thread([=, this] {
      if (Group* group = group_of(team->record())) group->pool = pool;
      answer(then);
    });
  }
  void rebind(const ApteamPtr& team, const std::vector<pid_t>& /*pes*/, const gang::Places& places,
              bool /*strict_memory*/, Task then) override {
    ++rebinds;
    on_cgroup_thread([=, this] {
      if (Group* group = group_of(team->record())) group->bound_to = places;
      answer(then);
    });
  }
  bool filters_devices() const override { return false; }
  void limit_memory(const ApteamPtr& /*team*/, const kernel::Confinement& /*confinement*/,
                    Task then) override {
    then();
  }
  void leave_free(Bytes /*reserve*/, Bytes /*promised*/) override {}
  void destroy(const kernel::ApteamRecord& record, const ApteamPtr& /*team*/,
               std::function<void(const Teardown&)> then) override {
    on_cgroup_thread([=, this] {
      if (record.joins_late) admit_roots(record);
      if (const auto group =
              unkillable ? decltype(groups)::node_type() : groups.extract(record.freezer)) {
        for (const pid_t pid : group.mapped().members) end(pid);
      }
      answer(then, Teardown{.gone = !unkillable, .cpu_time = cpu_time});
    });
  }
  void move(const ApteamPtr& /*team*/, const migrate::Relocation& /*relocation*/,
            const std::shared_ptr<migrate::Progress>& progress,
            std::function<void(const migrate::Outcome&)> then) override {
    check("move");
    on_new_thread([=, this] {
      const std::string trouble = failure_of("move_pages");
      answer(then, migrate::Outcome{.arrived = !progress->abandoned && trouble.empty(),
                                    .trouble = trouble});
    });
  }

 private:
  class Watched final : public WatchedProcess {
   public:
    Watched(FakeKernel& kernel, pid_t pid, Task ended)
        : kernel_(kernel), pid_(pid), ended_(std::make_shared<Task>(std::move(ended))) {
      kernel.processes.at(pid).on_end.push_back(ended_);
    }
    void signal(int number) const override {
      if (kernel_.processes.contains(pid_)) kernel_.processes.at(pid_).signals.push_back(number);
    }
    void relay(int number) const override { signal(number); }

   private:
    FakeKernel& kernel_;
    pid_t pid_;
    std::shared_ptr<Task> ended_;
  };

  class Freezer final : public kernel::Freezer {
   public:
    Freezer(FakeKernel& kernel, std::string group) : kernel_(kernel), group_(std::move(group)) {}
    void freeze() override { set(true); }
    void thaw() override { set(false); }
    bool frozen() override { return true; }
    std::vector<pid_t> processes() override { return {}; }

   private:
    void set(bool frozen) {
      if (kernel_.groups.contains(group_)) kernel_.groups.at(group_).frozen = frozen;
    }

    FakeKernel& kernel_;
    std::string group_;
  };

  Group* group_of(const kernel::ApteamRecord& record) {
    return groups.contains(record.freezer) ? &groups.at(record.freezer) : nullptr;
  }
  void admit_roots(const kernel::ApteamRecord& record) {
    Group* group = group_of(record);
    if (group == nullptr) return;
    for (const kernel::ProcessId root : record.roots) {
      if (std::ranges::count(group->members, root.pid) == 0) group->members.push_back(root.pid);
    }
  }
  void answer(const auto& then, const auto&... results) {
    loop_.post([=] { then(results...); });
  }
  std::string failure_of(const std::string& call) const {
    return failing.contains(call) ? call + " broke" : "";
  }
  void check(const std::string& call) const {
    if (failing.contains(call)) throw Error("{}", failure_of(call));
  }
  void later(Task task) {
    paused ? waiting_.push_back(std::move(task)) : loop_.post(std::move(task));
  }

  Loop& loop_;
  pid_t last_pid_ = 100;
  std::vector<Task> waiting_;
};

}  // namespace psched::daemon

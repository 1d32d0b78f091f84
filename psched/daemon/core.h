// What the daemon's services share. All of it belongs to the control thread. A service changes
// something here and calls changed(); the daemon then settles: it asks the scheduler what follows,
// tells the slicer, and publishes.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <vector>

#include "gang/api/scheduler.h"
#include "kernel_iface/backend.h"
#include "psched/daemon/application.h"
#include "psched/daemon/archive.h"
#include "psched/daemon/monitor.h"
#include "psched/daemon/outside_gauge.h"
#include "psched/daemon/slice_log.h"

namespace psched::daemon {

// What is settled before the daemon has threads.
struct Setup {
  protocol::RunDirectory directory;
  bool personal = false;
  Settings configured;
  Hardware hardware;
  kernel::Backend backend;
};

// How long a request waits for a name: if it cannot do without, and if a number will do.
inline constexpr Duration kNameNeeded = std::chrono::seconds(30);
inline constexpr Duration kNameWanted = std::chrono::seconds(1);

// Whether a user's name or groups can decide what they may do.
bool names_decide(const Settings& settings);
// What a lookup found, for a request that cannot do without. Throws a Rejection if it timed out.
const Named& answered(const std::optional<Named>& found);

// The slicer's next order, as far as it does not follow from the timetable.
struct Requests {
  std::vector<GangPtr> loose;
  std::vector<Apid> hurried;
};

class Core {
 public:
  Core(const Setup& given, Task settle, std::function<void(const Findings&)> measured);

  // Has the daemon settle once the present task is done.
  void changed();
  // The same, and runs `task` when the slicer has acted on the outcome and readers can see it.
  void when_settled(Task task);
  void reply_when_settled(const ClientPtr& client, protocol::FromDaemon reply = protocol::Done{});
  // Also writes `standing` down first. A Done then says so if that failed.
  void reply_when_stored(const ClientPtr& client, protocol::FromDaemon reply = protocol::Done{});

  // These throw a Rejection.
  Application& living(Apid apid);
  Application& owned(const Peer& peer, Apid apid);
  void require_administrator(const Peer& peer, std::string_view in_order_to) const;

  bool is_administrator(const Peer& peer) const;
  Application* find(Apid apid);
  // Runs `task` later, if the application is still there.
  Task if_present(Apid apid, std::function<void(Application&)> task);

  bool save(Application& app);
  // After a change to its places or its pids.
  void keep_track(Application& app);
  // `total` is all that it has used so far.
  void count_cpu_time(Application& app, Duration total);
  void announce(const Application& app, protocol::Change change, const std::string& text = {});

  const Setup& setup;
  Loop loop;
  DescriptorBudget descriptors{raise_descriptor_limit()};
  Settings settings;
  std::optional<gid_t> administrators;
  gang::Scheduler scheduler;
  jobs::Jobs jobs;
  Names names{loop};
  Roll roll;
  Archive archive;
  store::Standing standing;
  std::map<Apid, Application> applications;
  std::set<std::string> suspended_jobs;
  gang::Counters counters;
  SliceLog slices;
  OutsideGauge outside;
  Monitor monitor;
  // Makes, changes and removes cgroups, all of which can block.
  Worker steward{"steward"};

  struct Follower {
    std::weak_ptr<Client> client;
    std::optional<Apid> only;
  };
  std::vector<Follower> followers;

  // For whoever settles.
  bool unsettled = false;
  Requests for_slicer;
  std::vector<Task> after_settling;

 private:
  Task settle_;
};

}  // namespace psched::daemon

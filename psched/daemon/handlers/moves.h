// Drives migrations, the balancer's and those asked for: freeze, move, check, and thaw again.
#pragma once

#include <map>
#include <vector>

#include "migrate/balancer.h"
#include "psched/daemon/apps/audit.h"
#include "psched/daemon/apps/floater.h"
#include "psched/daemon/apps/lifecycle.h"
#include "psched/daemon/rpc/authority.h"

namespace psched::daemon {

class Moves {
 public:
  struct Dependencies {
    const Hardware& hardware;
    Loop& loop;
    Kernel& kernel;
    const Authority& authority;
    Audit& audit;
    Changes& changes;
    gang::Scheduler& scheduler;
    AppTable& apps;
    Lifecycle& lifecycle;
    UsageTable& usage;
    SliceLog& slices;
    Followers& followers;
    Floater& floater;
  };

  explicit Moves(Dependencies dependencies);

  void handle(const ClientPtr& client, const protocol::Migrate& request);

  // After the scheduler has decided: begins the balancer's next move, if it has one.
  void balance(Time now);
  // When to call that again, or to publish a move's progress, if nothing else happens first.
  std::optional<Time> next_look() const;
  // Runs `task` once the balancer has nothing more to move.
  void when_idle(Task task);

  std::uint64_t count_done() const { return done_; }

 private:
  struct UnderWay {
    ClientPtr asker;  // None for the balancer's.
    Time began;
  };

  void begin(Application& app, const gang::Places& to, const std::string& why, ClientPtr asker);
  void carry_out(Apid apid);
  void finish(Apid apid, const migrate::Outcome& outcome);
  void record_outcome(Application& app, const migrate::Outcome& outcome, Time began);
  bool balancer_is_moving() const;

  Dependencies deps_;
  migrate::Balancer balancer_;
  std::map<Apid, UnderWay> under_way_;
  std::vector<Task> when_idle_;
  bool postponed_ = false;  // The balancer's choice cannot be moved just now.
  std::uint64_t done_ = 0;
};

}  // namespace psched::daemon

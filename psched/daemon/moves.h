// Drives migrations, the balancer's and those asked for: disconnect, move, verify, reconnect.
#pragma once

#include <map>
#include <thread>

#include "migrate/balancer.h"
#include "psched/daemon/lifecycle.h"

namespace psched::daemon {

class Moves {
 public:
  Moves(Core& core, Lifecycle& lifecycle) : core_(core), lifecycle_(lifecycle) {}
  Moves(const Moves&) = delete;
  Moves& operator=(const Moves&) = delete;
  // Cuts short the moves under way.
  ~Moves();

  void handle(const ClientPtr& client, const protocol::Migrate& request);

  // After the scheduler has decided: begins the balancer's next move, if it has one.
  void balance(Time now);
  std::optional<Time> next_look() const;
  bool any_under_way() const { return !under_way_.empty(); }
  // Runs `task` once the balancer has nothing more to move.
  void when_at_rest(Task task);

 private:
  struct UnderWay {
    ClientPtr asker;  // None for the balancer's.
    std::shared_ptr<migrate::Progress> progress;
    Time began;
    std::jthread thread;
  };

  void begin(Application& app, const gang::Places& to, const std::string& why, ClientPtr asker);
  void carry_out(Apid apid);
  void finish(Apid apid, const migrate::Outcome& outcome);
  void record(Application& app, const migrate::Outcome& outcome, Time began);

  Core& core_;
  Lifecycle& lifecycle_;
  migrate::Balancer balancer_;
  std::map<Apid, UnderWay> under_way_;
  std::set<Apid> known_to_balancer_;
  std::vector<Task> at_rest_;
  bool balancing_ = false;
  bool put_off_ = false;
};

}  // namespace psched::daemon

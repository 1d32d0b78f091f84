// The daemon's control thread: it hands each request to the service that it is for, and after each
// batch of changes it settles them.
#pragma once

#include <deque>
#include <optional>

#include "psched/daemon/administration.h"
#include "psched/daemon/admission.h"
#include "psched/daemon/directory_claim.h"
#include "psched/daemon/publisher.h"
#include "psched/daemon/reservations.h"
#include "psched/daemon/resizing.h"
#include "psched/daemon/server.h"
#include "psched/daemon/slicing.h"
#include "psched/daemon/watchdog.h"

namespace psched::daemon {

class Daemon {
 public:
  enum class Exit : unsigned char { stop, start_again };

  // Adopts what an earlier daemon left, and listens. `signals` is a signalfd: SIGHUP reads the
  // limits file again, and any other stops the daemon.
  Daemon(const Setup& setup, DirectoryClaim& claim, Supervision& watchdog, int signals);
  Daemon(const Daemon&) = delete;
  Daemon& operator=(const Daemon&) = delete;
  ~Daemon();

  // Until it is told to stop, or its files are deleted. The applications go on.
  Exit run();

  void handle(const ClientPtr& client, const protocol::Command& command);
  void handle(const ClientPtr& client, const protocol::QueryHistory& query);
  void handle(const ClientPtr& client, const protocol::QueryTrace& query);
  void handle(const ClientPtr& client, const protocol::Follow& request);

 private:
  struct Waiter {
    std::uint64_t order = 0;
    Task task;
  };

  void dispatch(const ClientPtr& client, const protocol::ToDaemon& request);
  void route(const ClientPtr& client, const protocol::ToDaemon& request);
  void settle();
  void decide();
  void act(const gang::Action& action);
  void publish_if_rested();
  void on_decision_time();
  void take_in(const Findings& findings);
  void tick();
  void measure_outside(Time now);
  void await_signal();
  void watch_guardian();
  void replace_guardian();
  void await_rival();
  void check_files();
  void leave(const std::string& why);

  DirectoryClaim& claim_;
  Supervision& watchdog_;
  int signals_;
  Core core_;
  Lifecycle lifecycle_{core_};
  Admission admission_{core_, lifecycle_};
  Controls controls_{core_, lifecycle_};
  Resizing resizing_{core_, lifecycle_};
  Moves moves_{core_, lifecycle_};
  Administration administration_{core_, lifecycle_, moves_};
  Reservations reservations_{core_, lifecycle_, controls_};
  Slicing slicing_{core_, lifecycle_};
  std::optional<Publisher> publisher_;
  std::optional<Server> server_;

  std::deque<Waiter> waiters_;
  Timer next_decision_{core_.loop};
  Timer next_tick_{core_.loop};
  Watch signal_watch_{core_.loop, signals_};
  std::optional<Watch> guardian_watch_;
  std::optional<Watch> rival_watch_;
  Exit exit_ = Exit::stop;
  Time last_needed_;
  Time next_pruning_;
  int pruned_to_days_ = 0;
};

}  // namespace psched::daemon

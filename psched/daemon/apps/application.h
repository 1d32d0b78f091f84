// One application, as far as more than one service needs to know it.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "config/settings.h"
#include "migrate/mover.h"
#include "psched/daemon/apps/life.h"
#include "psched/daemon/rpc/client.h"
#include "psched/daemon/slicing/gang.h"
#include "psched/daemon/storage/app_record.h"

namespace psched::daemon {

class Application {
 public:
  struct Move {
    gang::Places to;
    std::shared_ptr<migrate::Progress> progress;
  };

  explicit Application(AppRecord first) : record(std::move(first)) {}

  Apid apid() const { return record.posting.apid; }
  UserId uid() const { return record.posting.uid; }
  const gang::Request& request() const { return record.posting.request; }
  const std::string& command() const { return record.programs.at(0); }
  State state() const { return state_; }
  bool alive() const { return is_alive(state_); }
  bool suspended() const { return record.suspension.any(); }
  // -m, by PE; zero for none.
  std::vector<Bytes> memory_claims() const;
  Bytes claimed_memory() const;
  // Between SIGTERM and SIGKILL.
  Duration grace(const Settings& settings) const;
  Duration in_slices(Time now) const { return gang ? gang->in_slices(now) : record.in_slices; }
  // Sends an event to its aprun, or to each task of a Slurm step, if they are connected.
  void tell(const protocol::FromDaemon& event) const;

  AppRecord record;  // AppTable::save() writes it down.
  GangPtr gang;      // From when its apteam is whole until that is destroyed.
  std::vector<std::weak_ptr<Client>> clients;
  std::optional<Move> move;
  // It has yet to join its cgroups, so it can be neither measured nor moved.
  bool joining = false;
  // A dump has begun, so it must keep its places.
  bool in_dump = false;
  // It was signalled while CRIU had it, and a stop would lose that signal.
  bool signalled_in_dump = false;
  // Its owner has been told that a process which left its cgroups was brought back.
  bool told_of_strays = false;
  // The last that was killed for its memory. It may take a while to die.
  kernel::ProcessId last_victim;

 private:
  friend class AppTable;
  State state_ = State::arriving;
  bool counts_as_posted_ = false;
};

// Tells an application under Slurm's rules that `victim` was killed for its memory.
protocol::Notice oom_notice(std::string_view victim, Bytes limit);

}  // namespace psched::daemon

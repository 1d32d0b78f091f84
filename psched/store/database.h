// What outlives the machine's reboot: what administrators have set, and the accounting records.
// Every call may block on the disk. They throw Damaged, or Error for what may pass, as a full disk.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "gang/api/snapshot.h"
#include "psched/protocol/records.h"
#include "psched/store/sqlite.h"

namespace psched::store {

// A parameter that was set at run time.
struct Override {
  std::string path;
  std::string value;
  // What the configuration said then. Once that changes, the configuration wins.
  std::string configured;

  PSCHED_FIELDS(path, value, configured)
};

// What administrators and batch systems have set, which outlives the daemon.
struct PersistentState {
  std::vector<Override> overrides;  // Oldest first.
  std::map<Nid, gang::NodeAttributes> nodes;
  std::map<ResId, gang::Reservation> reservations;
  std::map<ResId, gang::Booking> bookings;
  std::string boot;  // Reservations are for sessions, which a reboot ends.

  PSCHED_FIELDS(overrides, nodes, reservations, bookings, boot)
};

// Written whole or not at all.
struct Changes {
  std::optional<PersistentState> state;
  std::vector<protocol::Account> accounts;
  Apid last_apid{};
  std::optional<WallTime> prune_before;
};

class Database {
 public:
  static constexpr int kSchemaVersion = 1;

  // Makes it if it is missing. One from a later release is refused and left as it is.
  // Opened `alone`, it admits no other reader, and in return can be read on a full disk.
  explicit Database(const std::string& path, bool alone = false);

  PersistentState persistent_state() const;
  Apid last_apid() const;
  std::vector<protocol::Account> history(const protocol::HistoryFilter& filter,
                                         unsigned most) const;

  void write(const Changes& changes);

 private:
  std::optional<std::string> value_of(const std::string& name) const;
  void apply(const Changes& changes);

  Sqlite sqlite_;
};

}  // namespace psched::store

// What outlives the machine's reboot: what administrators have set, and the accounting records.
// Every call may block on the disk. They throw Damaged, or Error for what may pass, as a full disk.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "gang/api/snapshot.h"
#include "psched/database/schema.h"
#include "psched/database/sqlite.h"
#include "psched/protocol/messages.h"

namespace psched::db {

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

  std::map<Nid, gang::Drain> drains;
  std::map<gang::GpuId, gang::Drain> gpu_drains;
  PSCHED_FIELDS(overrides, nodes, reservations, bookings, boot, drains, gpu_drains)
};

// What the shares remember of each user.
struct PastUse {
  WallTime as_of;
  std::map<UserId, double> cpu_seconds;
  PSCHED_FIELDS(as_of, cpu_seconds)
};

// Written whole or not at all.
struct Changes {
  std::optional<PersistentState> state;
  std::vector<protocol::Account> accounts;
  Apid last_apid{};
  std::optional<WallTime> prune_before;  // Accounts, audit entries and outside use alike.
  std::vector<protocol::AuditEntry> audit;
  std::vector<protocol::OutsideUse> outside;  // Added to what is there.
  std::optional<PastUse> past_use;
};

class Database {
 public:
  static constexpr int kSchemaVersion = kNewestSchema;

  // Makes it if it is missing, and migrates an older one. One from a later release is refused and
  // left as it is. Opened `alone`, it admits no other reader, and in return can be read on a full
  // disk; an older one is then not migrated, and gives only its state, past use and last apid.
  explicit Database(const std::string& path, bool alone = false);

  PersistentState persistent_state() const;
  Apid last_apid() const;
  std::vector<protocol::Account> history(const protocol::HistoryFilter& filter,
                                         unsigned most) const;
  // The last `most`, oldest first.
  std::vector<protocol::Account> latest_history(unsigned most) const;

  PastUse past_use() const;
  std::vector<protocol::AuditEntry> audit(const protocol::QueryAudit& query, unsigned most) const;
  // `live` are accounts of applications that have not ended, as if they ended now; only their CPU
  // time and memory count. One that the history has too is passed over.
  protocol::UsageReport usage(const protocol::UsageFilter& filter,
                              const std::vector<protocol::Account>& live) const;
  void write(const Changes& changes);

 private:
  std::optional<std::string> value_of(const std::string& name) const;
  void apply(const Changes& changes);

  Sqlite sqlite_;
};

}  // namespace psched::db

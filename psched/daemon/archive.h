// Keeps the database up to date from a thread of its own, and carries on when the disk does not:
// what could not be written is kept and tried again, and a damaged file is set aside, not lost.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "psched/daemon/loop.h"
#include "psched/daemon/roll.h"
#include "psched/store/database.h"

namespace psched::daemon {

// Callbacks run on the control loop. `trouble` is empty while all is well.
class Archive {
 public:
  using Saved = std::function<void(const std::string& trouble)>;
  using Found = std::function<void(std::vector<protocol::Account>, const std::string& trouble)>;

  // Reads what an earlier daemon left.
  Archive(Loop& control, std::string path, const Roll& roll);
  // Writes what is left.
  ~Archive();

  const store::Standing& inherited() const { return inherited_; }
  // Also numbers reservations and bookings.
  Apid next_apid();
  Apid last_apid() const { return last_apid_; }
  void count_used(Apid apid) { last_apid_ = std::max(last_apid_, apid); }

  void save(const store::Standing& standing, Saved saved = {});
  // Its entry leaves the roll once the account is safe.
  void add(protocol::Account account);
  void prune(WallTime before);
  void find(const protocol::HistoryFilter& filter, Found found);

  const std::string& trouble() const { return trouble_; }

 private:
  void write_soon();
  void write_now(Saved saved = {});
  void note(const std::string& trouble);

  // These run on the worker, and in the constructor before it has any work.
  std::string attempt(const std::function<void(store::Database&)>& work);
  std::string write(store::Changes changes);
  void set_aside(const store::Damaged& damage);

  Loop& control_;
  const std::string path_;
  const Roll& roll_;
  store::Standing inherited_;
  Apid last_apid_{};
  store::Changes gathered_;
  std::string trouble_;
  Timer batch_;

  // The worker's own.
  std::optional<store::Database> database_;
  store::Changes unwritten_;
  // For a database that replaces a damaged one.
  std::optional<store::Standing> newest_standing_;

  Worker worker_{"archive"};
};

}  // namespace psched::daemon

// The roll: a file for each live application, from which the guardian or the next daemon can take
// over. An entry is written before what it describes is done, so a crash at any moment loses none.
// That puts it on the launch path, which is why it lies in the run directory and not in SQLite: a
// write needs no sync, because no process outlives the page cache. A launched application's entry
// has a copy in shared memory, so that it can be thawed whatever becomes of the run directory.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "gang/api/request.h"
#include "kernel_iface/backend.h"
#include "psched/daemon/spare_directory.h"
#include "psched/jobs/jobs.h"
#include "psched/protocol/records.h"
#include "psched/protocol/run_directory.h"

namespace psched::daemon {

// Who has suspended an application. It runs when nobody has.
struct Holds {
  bool terminal = false;
  bool owner = false;
  bool administrator = false;
  bool batch = false;

  bool any() const { return terminal || owner || administrator || batch; }
  PSCHED_FIELDS(terminal, owner, administrator, batch)
};

// As "suspended by an administrator", with the way out.
std::string describe(const Holds& holds);

struct Entry {
  unsigned edition = 0;
  std::string boot;
  gang::Posting posting;
  jobs::Terms terms;
  std::vector<std::string> programs;
  std::uint32_t gid = 0;
  int session = 0;
  bool pins_itself = false;
  WallTime posted;

  // None for a Slurm step.
  std::optional<kernel::ProcessId> aprun;
  // Until it is launched, this has only a step's tasks.
  kernel::ApteamRecord team;
  gang::Places places;
  gang::Places first_places;
  // Its threads are being moved, so they may be anywhere between two sets of places.
  bool unsettled = false;
  std::vector<int> pids;
  std::optional<Time> started;
  Duration in_slices{};
  Bytes peak_memory = 0;
  unsigned migrations = 0;
  Holds holds;
  bool prime = false;

  // Why the daemon is ending it, if it is.
  std::string verdict;
  std::optional<WallTime> ended;
  // It is over, and stays on the roll only until this is in the database.
  std::optional<protocol::Account> account;

  PSCHED_FIELDS(edition, boot, posting, terms, programs, gid, session, pins_itself, posted, aprun,
                team, places, first_places, unsettled, pids, started, in_slices, peak_memory,
                migrations, holds, prime, verdict, ended, account)
};

// Throws unless a daemon could have written it. Acting on one that is wrong could kill a stranger.
void check_entry(const Entry& entry);

class Roll {
 public:
  explicit Roll(const protocol::RunDirectory& directory);

  // False, with a line in the log, if it could not be written.
  bool save(Entry& entry) const;
  void erase(Apid apid) const;
  // By apid. Those of an earlier boot name no process and no group. A file that is damaged, or
  // that another user could have written, is set aside.
  std::vector<Entry> load() const;
  // Of any file, set aside or not.
  Apid highest_apid() const;

  // The groups that daemons have made here since they were last removed.
  void add(const kernel::Footprint& footprint) const;
  std::vector<kernel::Footprint> footprints() const;
  // For whoever leaves last: removes those groups, and the copies that are no longer needed.
  void tidy() const;

  const SpareDirectory& spare() const { return spare_; }

 private:
  bool folder_is_ours() const;
  std::vector<std::string> folders() const;
  void store(const std::function<void(const std::string& folder)>& write, bool twice) const;

  std::string folder_;
  std::string tree_;  // How the paths of our cgroups end.
  SpareDirectory spare_;
  std::string boot_;
};

}  // namespace psched::daemon

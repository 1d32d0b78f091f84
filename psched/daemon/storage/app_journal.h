// A file for each live application, from which the guardian or the next daemon can take over. A
// record is written before what it describes is done, so a crash at any moment loses none. That
// puts it on the launch path, which is why it lies in the run directory and not in SQLite: a write
// needs no sync, because no process outlives the page cache. A launched application's record has a
// copy in shared memory, so that it can be thawed whatever becomes of the run directory.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "kernel_iface/backend.h"
#include "psched/daemon/storage/app_record.h"
#include "psched/daemon/storage/spare_directory.h"
#include "psched/protocol/run_directory.h"

namespace psched::daemon {

class AppJournal {
 public:
  explicit AppJournal(const protocol::RunDirectory& directory);

  // False, with a line in the log, if it could not be written.
  bool save(AppRecord& record) const;
  void erase(Apid apid) const;
  // By apid. Those of an earlier boot name no process and no group. A file that is damaged, or
  // that another user could have written, is set aside.
  std::vector<AppRecord> load() const;
  // Of any file, set aside or not.
  Apid highest_apid() const;

  // The groups that daemons have made here since they were last removed.
  void add(const kernel::CgroupTrees& trees) const;
  std::vector<kernel::CgroupTrees> cgroup_trees() const;
  // Of the groups that hold processes outside psched.
  std::string outside_group_name() const { return tree_.substr(1) + ".outside"; }
  // For whoever leaves last: removes those groups, and the copies that are no longer needed.
  void clean_up() const;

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

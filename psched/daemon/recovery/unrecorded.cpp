#include "psched/daemon/recovery/unrecorded.h"

#include <set>

#include "kernel_iface/kernel_text.h"
#include "kernel_iface/outside_freezer.h"
#include "psched/daemon/runtime/log.h"

namespace psched::daemon {

Apid thaw_unrecorded(const AppJournal& journal, const std::vector<AppRecord>& known) {
  std::set<Apid> listed;
  for (const AppRecord& record : known) listed.insert(record.posting.apid);
  std::set<Apid> found;
  for (const kernel::CgroupTrees& trees : journal.cgroup_trees()) {
    for (const std::string& path : trees.outside) {
      const kernel::Cgroup outside(path);
      kernel::dissolve(outside);
      for (const kernel::Cgroup& group : outside.parent().children()) {
        const std::optional<Apid> apid = kernel::found_in(group, outside.name());
        if (apid && !listed.contains(*apid)) kernel::dissolve(group);
      }
    }
    for (const auto& [name, group] : trees.apteams()) {
      const auto apid = Apid(kernel::leading_number(std::string_view(name).substr(3)));
      if (listed.contains(apid) || group.remove()) continue;
      try {
        kernel::release_group(group);
      } catch (const std::system_error& error) {
        log::error("application {} cannot be thawed: {}", apid, error.what());
      }
      if (found.insert(apid).second) {
        log::warning("application {} has no record, and runs on unsliced", apid);
      }
    }
  }
  return found.empty() ? Apid{} : *found.rbegin();
}

}  // namespace psched::daemon

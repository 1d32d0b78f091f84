#include "psched/daemon/strays.h"

#include <set>

#include "kernel_iface/kernel_text.h"
#include "psched/daemon/log.h"

namespace psched::daemon {

Apid thaw_strays(const Roll& roll, const std::vector<Entry>& known) {
  std::set<Apid> listed;
  for (const Entry& entry : known) listed.insert(entry.posting.apid);
  std::set<Apid> strays;
  for (const kernel::Footprint& footprint : roll.footprints()) {
    for (const auto& [name, group] : footprint.apteams()) {
      const auto apid = Apid(kernel::leading_number(std::string_view(name).substr(3)));
      if (listed.contains(apid) || group.remove()) continue;
      try {
        kernel::thaw_group(group);
      } catch (const std::system_error& error) {
        log::error("application {} cannot be thawed: {}", apid, error.what());
      }
      if (strays.insert(apid).second) {
        log::warning("application {} has no record, and runs on unsliced", apid);
      }
    }
  }
  return strays.empty() ? Apid{} : *strays.rbegin();
}

}  // namespace psched::daemon

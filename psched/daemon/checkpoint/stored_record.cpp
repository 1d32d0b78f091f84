#include "psched/daemon/checkpoint/stored_record.h"

#include <algorithm>

#include "psched/daemon/runtime/log.h"

namespace psched::daemon {
namespace {

// The clock that those two are on starts again at each boot.
void move_to_this_boot(AppRecord& record, const Kernel& kernel, const Loop& loop) {
  const Duration shift = loop.now() - (loop.wall_now() - record.posted) - record.posting.posted;
  record.posting.posted += shift;
  if (record.started) *record.started += shift;
  record.boot = kernel.boot_id();
}

}  // namespace

AppRecord stored_record(AppRecord record, std::optional<RestartWhen> stop) {
  // Whether a batch job runs again is for its batch system to say.
  record.checkpoint.stored =
      record.posting.batch ? RestartWhen::on_request : stop.value_or(RestartWhen::at_once);
  record.checkpoint.holder.reset();
  record.aprun.reset();
  record.suspension.terminal = false;
  record.places.clear();
  record.pids.clear();
  return record;
}

void add_stored(std::vector<AppRecord>& journal, std::vector<AppRecord> stored, Kernel& kernel,
                const Loop& loop) {
  for (AppRecord& record : stored) {
    const Apid apid = record.posting.apid;
    const auto known = std::ranges::find_if(
        journal, [apid](const AppRecord& other) { return other.posting.apid == apid; });
    if (known != journal.end() && (known->boot == kernel.boot_id() || known->account)) {
      // The last daemon may have died between the two writes.
      known->checkpoint.image = record.checkpoint.image;
      continue;
    }
    const bool runs = record.boot == kernel.boot_id() && !record.team.roots.empty() &&
                      kernel.watch(record.team.roots.front(), [] {});
    if (runs) {
      log::warning("application {} still runs, though its record is lost; it is not restarted",
                   apid);
      continue;
    }
    record.team = {};
    move_to_this_boot(record, kernel, loop);
    if (known == journal.end()) {
      journal.push_back(std::move(record));
    } else {
      record.version = known->version;
      *known = std::move(record);
    }
  }
}

}  // namespace psched::daemon

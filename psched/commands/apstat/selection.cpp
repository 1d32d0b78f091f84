#include "psched/commands/apstat/selection.h"

#include <algorithm>

#include "psched/commands/common/snapshot_queries.h"

namespace psched::commands {
namespace {

bool is_application(const gang::Snapshot& snapshot, Apid apid) {
  return find_application(snapshot, apid) != nullptr ||
         std::ranges::count(snapshot.reservations, apid, &gang::Reservation::apid) != 0;
}

// A plain number needs no daemon that answers: it is then an apid.
std::vector<FoundJob> jobs_numbered(const gang::Snapshot& snapshot, const JobName& name, Apid apid,
                                    const UserList& users, const ListJobs& list,
                                    std::string& trouble) try {
  const gang::AppStatus* app = find_application(snapshot, apid);
  const bool is_plain = app != nullptr ? !app->task : is_application(snapshot, apid);
  if (is_plain || !trouble.empty()) return {};
  return find_jobs(name, users, list);
} catch (const std::runtime_error& error) {
  trouble = error.what();
  return {};
}

void add_applications(const gang::Snapshot& snapshot, const FoundJob& found,
                      std::vector<Apid>& apids) {
  const bool all = found.tasks.indices.empty();
  const auto named = all ? std::vector<protocol::TaskIndex>() : indices_of(found);
  for (const auto* list : {&snapshot.launched, &snapshot.posted}) {
    for (const gang::AppStatus& app : *list) {
      if (!app.task || app.task->job != found.job.id) continue;
      if (all || std::ranges::binary_search(named, app.task->index.value_or(0)))
        apids.push_back(app.apid);
    }
  }
}

}  // namespace

Selection select_named(const gang::Snapshot& snapshot, const std::vector<JobName>& names,
                       const UserList& users, bool every_task, const ListJobs& list) {
  Selection chosen;
  std::string trouble;
  for (const JobName& name : names) {
    const std::optional<Apid> apid = name.apid();
    const auto found = apid ? jobs_numbered(snapshot, name, *apid, users, list, trouble)
                            : find_or_refuse(name, users, list);
    for (const FoundJob& each : found) {
      add_found(chosen.listing.jobs, name, each, every_task, list);
      add_applications(snapshot, each, chosen.apids);
    }
    if (!found.empty()) continue;
    if (apid) {
      chosen.apids.push_back(*apid);
    } else {
      chosen.complaints.push_back(no_such_job(name, users));
    }
  }
  if (snapshot.jobs > 0) chosen.listing.trouble = trouble;
  return chosen;
}

}  // namespace psched::commands

#include "guardian.h"

#include <utility>

namespace psched::daemon::simulation {

Guardian::Guardian(FakeKernel& kernel, FakeStorage& storage) : kernel_(kernel), storage_(storage) {
  for (const auto& [apid, record] : storage.journal) {
    const bool launched =
        record.is_stored() ? !record.team.freezer.empty() : !record.places.empty();
    if (launched && !record.account) apply_suspension(guarded_.emplace_back(record));
  }
}

void Guardian::apply_suspension(const AppRecord& record) {
  const auto group = kernel_.groups.find(record.team.freezer);
  if (record.is_stored() || group == kernel_.groups.end()) return;
  group->second.frozen = record.suspension.any() && !record.team.roots.empty();
}

void Guardian::destroy(const kernel::ApteamRecord& team) {
  for (const kernel::ProcessId root : team.roots) kernel_.end(root.pid);
  if (const auto group = kernel_.groups.extract(team.freezer)) {
    for (const pid_t pid : group.mapped().members) kernel_.end(pid);
  }
}

bool Guardian::is_over(const AppRecord& record) const {
  const auto has_ended = [this](kernel::ProcessId id) { return !kernel_.stat(id.pid); };
  return (record.aprun && has_ended(*record.aprun)) || !record.termination_reason.empty() ||
         (!record.awaits_shepherd() && std::ranges::all_of(record.team.roots, has_ended));
}

void Guardian::look(WallTime now) {
  for (auto next = guarded_.begin(); next != guarded_.end();) {
    AppRecord& record = *next;
    if (record.is_stored() || is_over(record)) {
      destroy(record.team);
      record.ended = record.ended.value_or(now);
      if (!record.is_stored()) storage_.save(record);
      next = guarded_.erase(next);
      continue;
    }
    const bool stopped = record.aprun && kernel_.processes.at(record.aprun->pid).stopped;
    if (std::exchange(record.suspension.terminal, stopped) != stopped) {
      storage_.save(record);
      apply_suspension(record);
    }
    ++next;
  }
}

}  // namespace psched::daemon::simulation

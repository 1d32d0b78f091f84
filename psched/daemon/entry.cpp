#include <algorithm>

#include "config/error.h"
#include "psched/daemon/roll.h"

namespace psched::daemon {
namespace {

void require(bool holds, std::string_view field) {
  if (!holds) throw Error("its '{}' is wrong", field);
}

bool are_sound(const gang::Places& places) {
  return std::ranges::all_of(places, [](const gang::Place& place) {
    return place.nid <= kMaxId && place.numa <= kMaxId && !place.cpus.empty() &&
           std::ranges::max(place.cpus) <= kMaxId;
  });
}

bool is_sound(const gang::Request& request) {
  const auto in_range = [](unsigned count) { return count >= 1 && count <= kMaxId + 1; };
  return !request.parts.empty() && std::ranges::all_of(request.parts, [&](const gang::Part& part) {
    return in_range(part.pes) && in_range(part.depth) && part.memory_per_pe <= Bytes{1} << 47U;
  }) && request.parts.size() <= 1024;
}

bool is_sound(const kernel::ApteamRecord& team, Apid apid) {
  const auto is_its_group = [name = fmt::format("/app{}", apid)](const std::string& path) {
    return path.empty() || (path.starts_with('/') && path.ends_with(name));
  };
  return std::ranges::all_of(team.roots, [](kernel::ProcessId root) { return root.pid > 1; }) &&
         is_its_group(team.freezer) && is_its_group(team.cpuset) && is_its_group(team.memory) &&
         (team.kind == BackendKind::signals || !team.freezer.empty());
}

}  // namespace

std::string describe(const Holds& holds) {
  if (holds.batch) return "suspended by its batch system";
  if (holds.administrator) return "suspended by an administrator, until psmgr resume";
  if (holds.owner) return "suspended by its owner, until psmgr resume";
  return "suspended from its terminal, until fg or bg";
}

void check_entry(const Entry& entry) {
  const gang::Posting& posting = entry.posting;
  require(number(posting.apid) > 0 && number(posting.apid) < UINT64_MAX / 4, "apid");
  require(is_sound(posting.request), "request");
  require(entry.programs.size() == posting.request.parts.size(), "programs");
  require(is_sound(entry.team, posting.apid), "team");
  require(!entry.aprun || entry.aprun->pid > 0, "aprun");
  require(are_sound(entry.places) && are_sound(entry.first_places), "places");
  require(entry.pids.empty() || !entry.places.empty(), "pids");
  require(entry.in_slices >= Duration::zero(), "in_slices");
  require(!entry.account || entry.account->apid == posting.apid, "account");
}

}  // namespace psched::daemon

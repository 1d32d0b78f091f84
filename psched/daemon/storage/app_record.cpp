#include "psched/daemon/storage/app_record.h"

#include <algorithm>
#include <climits>

#include "config/error.h"

namespace psched::daemon {
namespace {

void require(bool holds, std::string_view field) {
  if (!holds) throw Error("its '{}' is wrong", field);
}

bool are_valid(const gang::Places& places) {
  return std::ranges::all_of(places, [](const gang::Place& place) {
    return place.nid <= kMaxId && place.numa <= kMaxId && !place.cpus.empty() &&
           std::ranges::max(place.cpus) <= kMaxId;
  });
}

bool is_valid(const gang::Request& request) {
  const auto in_range = [](unsigned count) { return count >= 1 && count <= kMaxId + 1; };
  return !request.parts.empty() && std::ranges::all_of(request.parts, [&](const gang::Part& part) {
    return in_range(part.pes) && in_range(part.depth) && part.memory_per_pe <= Bytes{1} << 47U;
  }) && request.parts.size() <= 1024;
}

}  // namespace

std::string describe(const Suspension& suspension) {
  if (suspension.checkpoint) return "suspended while its image is written or read";
  if (suspension.shutdown) return "held for a shutdown, until the next start or psmgr restart all";
  if (suspension.batch) return "suspended by its batch system";
  if (suspension.administrator) return "suspended by an administrator, until psmgr resume";
  if (suspension.owner) return "suspended by its owner, until psmgr resume";
  return "suspended from its terminal, until fg or bg";
}

std::string describe_stored(const AppRecord& record) {
  const CheckpointRecord& checkpoint = record.checkpoint;
  if (!checkpoint.failure.empty())
    return fmt::format("checkpointed, and its restart failed: {}", checkpoint.failure);
  if (checkpoint.stored == RestartWhen::at_next_start)
    return "checkpointed, until the next start or psmgr restart";
  return checkpoint.mark.empty() ? "checkpointed, until psmgr restart"
                                 : "checkpointed, until its batch job is released";
}

Bytes size_of(const AppRecord& record) {
  const auto of_text = [](const std::string& text) { return sizeof(std::string) + text.size(); };
  const auto of_ids = [](const auto& ids) { return sizeof(CpuSet) + ids.span() / CHAR_BIT; };
  Bytes size = 0;
  for (const std::string& program : record.programs) size += of_text(program);
  for (const gang::Part& part : record.posting.request.parts) {
    size += sizeof part + part.architecture.size() + of_ids(part.excluded) +
            (part.nodes ? of_ids(*part.nodes) : 0) + (part.numa ? of_ids(*part.numa) : 0);
    for (const CpuSet& cpus : part.pinned) size += of_ids(cpus);
    for (const std::string& label : part.hard_labels) size += of_text(label);
    for (const std::string& label : part.soft_labels) size += of_text(label);
  }
  return size;
}

std::string apteam_name(Apid apid) { return fmt::format("app{}", apid); }

gang::GpuIds AppRecord::gpu_ids() const {
  gang::GpuIds ids;
  if (gpus) std::ranges::transform(*gpus, back_inserter(ids), &protocol::GrantedGpu::uuid);
  return ids;
}

void AppRecord::lose_daemon() {
  if (posting.found && termination_reason.empty())
    termination_reason = fmt::format("{}the daemon had stopped", kLetGo);
}

bool AppRecord::has_gpu(const gang::GpuId& id) const {
  return gpus && std::ranges::count(*gpus, id, &protocol::GrantedGpu::uuid) > 0;
}

void check_record(const AppRecord& record) {
  const gang::Posting& posting = record.posting;
  require(number(posting.apid) > 0 && number(posting.apid) < UINT64_MAX / 4, "apid");
  require(is_valid(posting.request), "request");
  require(record.programs.size() == posting.request.parts.size(), "programs");
  require(record.team.is_well_formed(apteam_name(posting.apid)), "team");
  require(!record.team.found || (posting.found && !record.team.found->all.empty()), "found");
  require(!record.aprun || record.aprun->pid > 0, "aprun");
  require(are_valid(record.places) && are_valid(record.first_places), "places");
  require(record.pids.empty() || !record.places.empty(), "pids");
  require(record.in_slices >= Duration::zero(), "in_slices");
  require(!record.is_stored() || record.checkpoint.image, "checkpoint");
  require(!record.parked_gpu || record.gpu_ids().size() == 1, "parked_gpu");
  require(!record.account || record.account->apid == posting.apid, "account");
}

}  // namespace psched::daemon

#include "gang/explain/reports.h"

#include <algorithm>

#include "gang/state/room.h"

namespace psched::gang {
namespace {

std::vector<Capacity::Supply> supply_in(const Machine& machine, const CpuSet& cpus) {
  const std::vector<unsigned> msps = machine.count_units(cpus, true);
  std::vector<Capacity::Supply> supply(msps.size());
  for (std::size_t cell = 0; cell < msps.size(); ++cell) supply[cell].msps = msps[cell];
  for (const Cpu cpu : cpus) {
    const Machine::Processor& processor = machine.processor(cpu);
    ++supply[processor.cell].cpus;
    supply[processor.cell].cores += processor.thread == 0 ? 1 : 0;
  }
  return supply;
}

}  // namespace

std::vector<NodeStatus> report_nodes(const State& state) {
  std::vector<NodeStatus> nodes;
  for (const Machine::Node& node : state.machine().nodes()) {
    NodeStatus& status = nodes.emplace_back(
        NodeStatus{.nid = node.nid,
                   .name = node.name,
                   .cpus = node.ordered,
                   .cores = node.cores,
                   .clock_mhz = node.clock_mhz,
                   .memory = node.share_of(state.machine().memory()),
                   .memory_reserved = node.share_of(state.memory()[MemoryLedger::Holder::reserved]),
                   .memory_charged = node.share_of(state.memory()[MemoryLedger::Holder::charged]),
                   .attributes = state.site().attributes(node.nid)});
    for (const auto& [numa, share] : node.shares) status.numa.insert(numa);
    if (!node.ordered.empty())
      status.partition = state.site().partition_of(node.ordered.front()).name;
    status.outside_load.reserve(node.ordered.size());
    for (const Cpu cpu : node.ordered) status.outside_load.push_back(state.cpus().outside(cpu));
  }
  return nodes;
}

std::vector<UserStatus> report_users(const State& state, const Shares& shares) {
  std::map<UserId, UserStatus> by_uid;
  for (const auto& [uid, account] : state.accounts()) {
    by_uid[uid] = {.uid = uid,
                   .weight = account.weight,
                   .past_use_seconds = account.past_cpu_time,
                   .gpu_seconds = account.gpu_time};
  }
  for (const auto& [uid, user] : shares.users()) {
    // It may have left since the last review.
    if (state.account(uid).launched() == 0 && !shares.outside_load().contains(uid)) continue;
    UserStatus& status = by_uid.try_emplace(uid, UserStatus{uid}).first->second;
    status.past_use_factor = user.past_use_factor;
    status.share = user.due;
  }
  std::vector<UserStatus> users;
  users.reserve(by_uid.size());
  for (auto& [uid, status] : by_uid) users.push_back(std::move(status));
  return users;
}

Capacity report_capacity(const State& state) {
  // A batch job of a user who has booked nothing.
  const Posting any_batch_job{.uid = UINT32_MAX, .batch = true};
  Room room = room_to_promise(state, any_batch_job);
  if (state.memory().shortfall() > 0) room.cpus = {};
  const auto gasids = static_cast<unsigned>(state.site().settings().gasids);
  const Pool& machine = state.pools().machine();
  const auto gasids_used = static_cast<unsigned>(machine.used[Resource::gasids]);

  Capacity capacity{.ssps_per_msp = state.site().summary().ssps_per_msp,
                    .backlog = std::ranges::any_of(state.earmarks(), &Earmark::is_partitions)
                                   ? static_cast<unsigned>(state.posted().eligible())
                                   : 0,
                    .outline = state.site().summary(),
                    .whole = supply_in(state.machine(), state.machine().cpus()),
                    .open = supply_in(state.machine(), room.cpus),
                    .open_memory = room.memory,
                    .gasids = gasids,
                    .open_gasids = gasids - std::min(gasids, gasids_used),
                    .labels = state.site().labels()};
  const CpuSet for_batch = state.site().available_to(true, std::nullopt);
  for (const Partition& partition : state.site().partitions()) {
    capacity.virtual_cpus += (partition.cpus & for_batch).size() * partition.planned_factor();
    capacity.partitions[partition.name] = partition.nodes;
  }
  for (const Application* app : state.launched()) {
    if (app->posting.batch || app->preempted) continue;
    capacity.interactive_cpus +=
        for_batch.includes(app->cpus) ? app->cpus.size() : (app->cpus & for_batch).size();
  }
  CpuSet unoccupied = state.cpus().unoccupied();
  for (const Earmark& earmark : state.earmarks()) unoccupied -= earmark.cpus;
  for (const Machine::Node& node : state.machine().nodes()) {
    if (unoccupied.includes(node.cpus)) capacity.unheld.insert(node.nid);
  }
  return capacity;
}

}  // namespace psched::gang

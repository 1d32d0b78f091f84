#include "psched/slurm_commands/session.h"

#include <algorithm>
#include <cstdlib>
#include <thread>

#include "kernel_iface/clock.h"
#include "psched/client/queue.h"
#include "psched/launch/aprun/submit.h"
#include "psched/protocol/status_file.h"
#include "psched/protocol/task_names.h"

namespace psched::slurm_commands {
namespace {

void add_node(HostPartition& partition, const gang::NodeStatus& node, const CpuSet& busy) {
  const auto cpus = static_cast<unsigned>(node.cpus.size());
  partition.cpus += cpus;
  partition.cores += node.cores;
  partition.memory += node.memory;
  partition.charged_memory += node.memory_charged;
  if (node.attributes.state != gang::NodeState::up) {
    partition.down_cpus += cpus;
    return;
  }
  for (const Cpu cpu : node.cpus) partition.busy_cpus += busy.contains(cpu) ? 1 : 0;
}

}  // namespace

Error unknown_job(const protocol::TaskRef& ref) {
  return Error("Invalid job id specified: psched has no job {}", protocol::format_task_ref(ref));
}

gang::Snapshot Session::snapshot() const {
  return protocol::StatusReader<gang::Snapshot>(directory_.status()).read();
}

Host Session::host() const {
  const gang::Snapshot machine = snapshot();
  CpuSet busy;
  for (const gang::AppStatus& app : machine.launched) {
    for (const gang::Place& place : app.places) busy |= CpuSet::of(place.cpus);
  }
  Host host{machine.host.substr(0, machine.host.find('.')), {{std::string(kDefaultPartition)}}};
  for (const gang::NodeStatus& node : machine.nodes) {
    add_node(host.partitions.front(), node, busy);
    if (node.partition.empty() || node.partition == kDefaultPartition) continue;
    if (host.partition(node.partition) == nullptr) host.partitions.push_back({node.partition});
    add_node(*std::ranges::find(host.partitions, node.partition, &HostPartition::name), node, busy);
  }
  for (const gang::GpuStatus& gpu : machine.gpus)
    host.gpus.push_back({gpu.name, !gpu.holders.empty() || !gpu.outsiders.empty(), !!gpu.drain});
  return host;
}

std::string Session::parameter(const std::string& path) {
  return daemon_.ask<protocol::Parameters>(protocol::ListParameters{path, true})
      .parameters.at(0)
      .value;
}

std::vector<protocol::JobStatus> Session::jobs(const protocol::JobFilter& filter) {
  return client::list_jobs(daemon_, filter);
}

std::vector<protocol::JobStatus> Session::jobs(const Selection& selection, bool with_ended) {
  using enum protocol::TaskDetail;
  protocol::JobFilter filter{.ended = with_ended,
                             .tasks = with_ended ? not_waiting : running,
                             .steps = selection.with_steps,
                             .named = selection.ids};
  for (const protocol::TaskRef& ref : selection.ids) filter.ids.push_back(ref.job);
  if (selection.each_task) filter.tasks = all;
  if (selection.users.size() == 1) filter.user = selection.users.front();
  if (selection.names.size() == 1) filter.name = selection.names.front();
  return jobs(filter);
}

Apid Session::submit(BatchJob job) const {
  // It looks for the daemon anew, and the job may have another working directory.
  setenv("PSCHED_DIR", directory_.path().c_str(), 1);
  return launch::submit(std::move(job.spec), std::move(job.options), std::move(job.details));
}

// A job outlives a restart of the daemon, and so should the commands in its script.
client::Connection Session::connect() const {
  constexpr auto kLongestOutage = std::chrono::minutes(1);
  const bool is_in_job = std::getenv("PSCHED_APID") != nullptr;
  for (const Time start = kernel::now();;
       std::this_thread::sleep_for(std::chrono::milliseconds(100))) {
    try {
      return client::Connection::open_or_start(directory_);
    } catch (const client::DaemonDown&) {
      if (!is_in_job || kernel::now() - start > kLongestOutage) throw;
    }
  }
}

}  // namespace psched::slurm_commands

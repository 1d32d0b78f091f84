#include "psched/launch/aprun/request.h"

#include <unistd.h>

#include <algorithm>
#include <set>

#include "config/error.h"
#include "config/spelling.h"
#include "config/text.h"
#include "kernel_iface/descriptor.h"
#include "kernel_iface/process.h"
#include "psched/client/connection.h"
#include "psched/launch/options/cpu_list.h"
#include "psched/launch/options/node_list.h"
#include "psched/protocol/status_file.h"

namespace psched::launch {
namespace {

using client::Connection;
using protocol::RunDirectory;

constexpr Duration kAnswerTimeout = std::chrono::seconds(30);
constexpr Bytes kLongestListFile = 2 * kMiB;

void take_from_batch_job(CommandLine& line, const RunDirectory& directory) {
  protocol::JobReport job;
  try {
    job = Connection::open_or_start(directory).ask<protocol::JobReport>(protocol::QueryJob{},
                                                                        kAnswerTimeout);
  } catch (const client::Refusal& refusal) {
    throw Error("-B takes its values from a batch job, but {}", refusal.what());
  }
  if (!job.shape) {
    throw Error("-B: job {} asks for no mppwidth or mppe; give -n instead", job.job);
  }
  Segment& segment = line.segments.front();
  gang::Part& part = segment.part;
  part.pes = job.shape->pes;
  part.depth = job.shape->depth;
  part.pes_per_node = job.shape->pes_per_node;
  if (job.shape->memory_per_pe != 0) part.memory_per_pe = job.shape->memory_per_pe;
  if (part.hard_labels.empty()) part.hard_labels = job.shape->hard_labels;
  if (part.architecture.empty()) part.architecture = job.shape->architecture;
  if (segment.candidates.empty()) part.nodes = job.shape->nodes;
  if (!line.cpu_time) line.cpu_time = job.cpu_time;
}

std::string_view short_name(std::string_view host) { return host.substr(0, host.find('.')); }

// A host's name stands for all its nodes.
NodeSet nodes_named(const std::string& name, const gang::Snapshot& machine) {
  const auto is_called = [&](std::string_view host) {
    return same_letters(short_name(name), short_name(host));
  };
  const bool whole_host =
      is_called("localhost") || is_called(machine.host) || is_called(kernel::host_name());
  NodeSet nids;
  for (const gang::NodeStatus& node : machine.nodes) {
    if (whole_host || same_letters(name, node.name)) nids.insert(node.nid);
  }
  if (nids.empty()) {
    throw Error("'{}' is neither this host ({}) nor one of its nodes; aprun launches on one host",
                excerpt(name), machine.host);
  }
  return nids;
}

NodeSet resolve(const NodeList& list, const RunDirectory& directory) {
  NodeSet nids = list.nids;
  if (list.names.empty()) return nids;
  const Connection keeps_it_up = Connection::open_or_start(directory);
  protocol::StatusReader<gang::Snapshot> status(directory.status());
  const gang::Snapshot machine = status.read();
  for (const std::string& name : std::set(list.names.begin(), list.names.end())) {
    nids |= nodes_named(name, machine);
  }
  return nids;
}

gang::Part complete_part(const Segment& segment, std::size_t choice,
                         const RunDirectory& directory) {
  gang::Part part = segment.part;
  part.excluded = resolve(segment.excluded, directory);
  if (const auto& lists = segment.candidates; !lists.empty()) {
    part.nodes = resolve(lists[std::min(choice, lists.size() - 1)], directory);
  }
  if (!segment.cpu_list.empty()) {
    part.pinned = parse_cpu_list(segment.cpu_list, part.pes, part.depth);
  }
  if (const std::string& file = segment.cpu_file; !file.empty()) {
    part.pinned = parse_cpu_file(kernel::read_file(file, kLongestListFile), file);
  }
  return part;
}

void choose_lists(CommandLine& line, std::size_t choice, const RunDirectory& directory) {
  line.request.parts.clear();
  for (const Segment& segment : line.segments) {
    line.request.parts.push_back(complete_part(segment, choice, directory));
  }
}

// The first that has room now, or else the first that ever will.
std::size_t best_choice(CommandLine line, std::size_t choices, const RunDirectory& directory) {
  Connection daemon = Connection::open_or_start(directory);
  std::vector<gang::Fit> fits;
  for (std::size_t choice = 0; choice < choices; ++choice) {
    choose_lists(line, choice, directory);
    const protocol::DryRun question{line.request, line.oversubscribe};
    fits.push_back(daemon.ask<protocol::Assessment>(question, kAnswerTimeout).verdict.fit);
  }
  return std::min_element(fits.begin(), fits.end()) - fits.begin();
}

}  // namespace

void complete_request(CommandLine& line, const RunDirectory& directory) {
  if (line.from_batch_job) take_from_batch_job(line, directory);
  std::size_t choices = 0;
  for (Segment& segment : line.segments) {
    if (const std::string& file = segment.node_file; !file.empty()) {
      segment.candidates = {parse_node_file(kernel::read_file(file, kLongestListFile), file)};
    }
    choices = std::max(choices, segment.candidates.size());
  }
  if (line.gpus_per_pe > 0) {
    std::uint64_t gpus = 0;
    for (const Segment& segment : line.segments)
      gpus += std::uint64_t{segment.part.pes} * line.gpus_per_pe;
    line.request.gpus.value().count =
        static_cast<unsigned>(std::min<std::uint64_t>(gpus, UINT32_MAX));
  }
  choose_lists(line, choices > 1 ? best_choice(line, choices, directory) : 0, directory);
}

}  // namespace psched::launch

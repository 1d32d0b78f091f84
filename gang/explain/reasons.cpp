#include "gang/explain/reasons.h"

#include <algorithm>
#include <utility>

#include "config/spelling.h"

namespace psched::gang {
namespace {

// ALPS's account of the nodes: each is counted under the first test that it fails.
struct Tally {
  unsigned total = 0;
  unsigned fit = 0;
  unsigned state = 0;
  unsigned role = 0;
  unsigned procs = 0;
  unsigned mem = 0;
  unsigned nodelist = 0;
  unsigned labels = 0;
  unsigned open_cpus = 0;  // On the nodes that get as far as the test of procs.
  unsigned all_cpus = 0;

  std::string text() const {
    return fmt::format(
        "nodes: {} total, {} fit, failed: 0 arch, {} state, {} role, {} procs, {} mem, {} "
        "nodelist, {} labels",
        total, fit, state, role, procs, mem, nodelist, labels);
  }
};

// What every posted application's reason draws on; worked out once for each decision.
const NodeSurvey& survey_of(const State& state) {
  NodeSurvey& survey = state.survey;
  if (std::exchange(survey.version, state.version) == state.version && !state.unsettled) {
    return survey;
  }
  const MemoryRoom memory = state.memory.room();
  const CpuSet open = state.cpus.open() - state.prime_cpus;
  survey.memory = memory.total;
  survey.nodes.clear();
  for (const Machine::Node& node : state.machine.nodes()) {
    Bytes free = 0;
    for (const Cpu cpu : node.cpus) {
      free = std::max(free, memory.pools[state.machine.cell_of(cpu).pool]);
    }
    const NodeAttributes& attributes = state.site.attributes(node.nid);
    survey.nodes.push_back({(node.cpus & open).size(), free, attributes.state, attributes.role});
  }
  return survey;
}

bool booked_by_another(const State& state, const Posting& posting, Nid nid) {
  return std::ranges::any_of(state.site.bookings(), [&](const auto& entry) {
    const Site::Booked& booking = entry.second;
    return booking.active && booking.uid != posting.uid && booking.nodes.contains(nid);
  });
}

Tally tally_nodes(const State& state, const Shape& shape) {
  const Posting& posting = shape.like;
  const Part& part = posting.request.parts.front();
  const Layout& layout = shape.options.front().layouts.front();
  const unsigned pes = std::clamp(layout.per_node, 1U, least_pes(posting.request, part));
  const unsigned each = cpus_per_pe(state.site.outline(), posting.request, part);
  const unsigned cpus_needed = layout.scope == Scope::host ? 1 : pes * each;
  const NodeRole barred = posting.batch ? NodeRole::interactive : NodeRole::batch;
  const auto labelled = part.hard_labels.empty()
                            ? std::nullopt
                            : std::optional(state.site.labelled(part.hard_labels));
  const NodeSurvey& survey = survey_of(state);

  Tally tally;
  for (const Machine::Node& node : state.machine.nodes()) {
    const NodeSurvey::Node& now = survey.nodes[tally.total++];
    const auto uses = [&](const Shape::Option& option) {
      return option.cpus.intersects(node.cpus);
    };
    if (now.state != NodeState::up || booked_by_another(state, posting, node.nid)) {
      ++tally.state;
    } else if (now.role == barred) {
      ++tally.role;
    } else if (labelled && !labelled->contains(node.nid)) {
      ++tally.labels;
    } else if (!node.cpus.empty() && std::ranges::none_of(shape.options, uses)) {
      ++tally.nodelist;
    } else {
      tally.open_cpus += now.open_cpus;
      tally.all_cpus += static_cast<unsigned>(node.ordered.size());
      const bool has_memory =
          now.memory >= pes * layout.local_memory && survey.memory >= shape.memory;
      ++(now.open_cpus < cpus_needed ? tally.procs : has_memory ? tally.fit : tally.mem);
    }
  }
  return tally;
}

std::string cause_of_wait(const State& state, const Shape& shape, const Tally& tally) {
  const Bytes free = survey_of(state).memory;
  const std::string cpus = counted(shape.cpus, "CPU");
  if (tally.all_cpus < shape.cpus) {
    return fmt::format("waiting for {} on nodes that are {}", cpus,
                       tally.state > 0    ? "down or booked for another user"
                       : shape.like.batch ? "kept for interactive work"
                                          : "kept for batch jobs");
  }
  if (tally.open_cpus < shape.cpus) {
    const unsigned factor = state.site.partitions()[shape.options.front().partition].cpu_factor;
    return fmt::format("waiting for {}: {} with a free slot, at {} to a CPU{}", cpus,
                       tally.open_cpus, counted(factor, "application"),
                       state.prime_cpus.empty() ? "" : " and none beneath a prime one");
  }
  if (shape.memory > free) {
    return fmt::format("waiting for memory: it needs {}, and {} is free",
                       describe_size(shape.memory), describe_size(free));
  }
  if (tally.mem > 0) {
    return fmt::format("waiting for {} of memory on the nodes that have its CPUs",
                       describe_size(shape.memory));
  }
  const Partition& partition = state.site.partitions()[shape.options.front().partition];
  if (partition.cpu_factor > 1 && state.parties.full(partition)) {
    return fmt::format(
        "waiting for {} in one party: none of the {} has room, and no more may be added", cpus,
        partition.cpu_factor);
  }
  if (shape.like.request.exclusive) return "waiting for nodes that it can have to itself";
  if (shape.like.request.accelerated) return fmt::format("waiting for {} on adjacent nodes", cpus);
  return fmt::format("waiting for {} in the shape that it asks for", cpus);
}

const Shape::Memo& explain(const State& state, const Shape& shape) {
  Shape::Memo& memo = shape.memo;
  if (std::exchange(memo.explained, state.version) != state.version || state.unsettled) {
    const Tally tally = tally_nodes(state, shape);
    memo.reason = fmt::format("{} ({})", cause_of_wait(state, shape, tally), tally.text());
    memo.has_room = tally.open_cpus >= shape.cpus && tally.fit > 0;
  }
  return memo;
}

std::string why_posted(const State& state, const Application& app) {
  if (app.hold) return *app.hold;
  if (app.suspended) return "it is suspended";
  if (!app.shape) return "it can no longer be placed on this machine";
  if (state.memory.shortfall() > 0) {
    return "memory is short, so nothing new is launched until some is freed";
  }
  if (!state.has_gasid_for(app.posting)) {
    return fmt::format("waiting for a global address space id (GASID): all {} are in use",
                       state.site.settings().gasids);
  }
  if (app.posting.reservation) {
    return fmt::format("waiting for other applications of reservation {} to end",
                       *app.posting.reservation);
  }
  const Shape::Memo& memo = explain(state, *app.shape);
  const bool tried_all = memo.failed[static_cast<std::size_t>(Attempt::anywhere)] == state.round;
  if (memo.has_room && !tried_all) {
    for (const Claim& claim : state.claims) {
      if (!PostedList::precedes(state.find(claim.holder), app)) continue;
      return fmt::format(
          "the free room is kept for application {}, which is ahead of it; with a "
          "short --time it may be backfilled",
          claim.holder);
    }
  }
  return memo.reason;
}

std::string why_stopped(const Application& app) {
  if (app.suspended) return "it is suspended";
  if (app.moving())
    return fmt::format("it is moving to node {}", format_ids(nodes_of(app.moving_to)));
  if (app.beneath) return fmt::format("prime application {} has its CPUs", *app.beneath);
  if (app.trespassing) return "another user has booked its nodes";
  if (app.preempted) {
    return "it was preempted for a higher priority or another user's share, and will get its place "
           "back";
  }
  if (app.yielding) return "memory is short, and it is furthest past its charge";
  return "";
}

}  // namespace

std::string reason_for(const State& state, const Application& app) {
  return app.launched ? why_stopped(app) : why_posted(state, app);
}

}  // namespace psched::gang

#include "gang/explain/reasons.h"

#include <algorithm>

#include "config/spelling.h"
#include "gang/gpus/reasons.h"
#include "gang/memory/growth.h"
#include "gang/memory/sizing.h"
#include "gang/queue/admission.h"
#include "gang/state/room.h"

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

NodeSurvey survey_nodes(const State& state) {
  const MemoryRoom memory = state.memory().room();
  const CpuSet open = state.cpus().open() - state.prime_cpus();
  NodeSurvey survey{.memory = memory.total};
  for (const Machine::Node& node : state.machine().nodes()) {
    Bytes free = 0;
    for (const Cpu cpu : node.cpus) {
      free = std::max(free, memory.pools[state.machine().cell_of(cpu).pool]);
    }
    const NodeAttributes& attributes = state.site().attributes(node.nid);
    survey.nodes.push_back({(node.cpus & open).size(), free, attributes.state, attributes.role});
  }
  return survey;
}

bool booked_by_another(const State& state, const Posting& posting, Nid nid) {
  return std::ranges::any_of(state.site().bookings(), [&](const auto& entry) {
    const Site::Booked& booking = entry.second;
    return booking.active && booking.uid != posting.uid && booking.nodes.contains(nid);
  });
}

Tally tally_nodes(const State& state, const NodeSurvey& survey, const Shape& shape) {
  const Posting& posting = shape.posting;
  const Part& part = posting.request.parts.front();
  const Layout& layout = shape.options.front().layouts.front();
  const unsigned pes = std::clamp(layout.per_node, 1U, least_pes(posting.request, part));
  const unsigned each = cpus_per_pe(state.site().summary(), posting.request, part);
  const unsigned cpus_needed = layout.scope == Scope::host ? 1 : pes * each;
  const NodeRole barred = posting.batch ? NodeRole::interactive : NodeRole::batch;
  const auto labelled = part.hard_labels.empty()
                            ? std::nullopt
                            : std::optional(state.site().labelled(part.hard_labels));

  Tally tally;
  for (const Machine::Node& node : state.machine().nodes()) {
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

std::string advice_on_memory(Bytes needed, std::string_view obstacle) {
  return fmt::format("it needs {} of memory, and {}; with a smaller -m or -n it may start sooner",
                     describe_size(needed), obstacle);
}

Wait wait_for_nodes(const Shape& shape, const Tally& tally) {
  const std::string cpus = counted(shape.cpus, "CPU");
  const std::string_view state = tally.state > 0       ? "down or booked for another user"
                                 : shape.posting.batch ? "kept for interactive work"
                                                       : "kept for batch jobs";
  return {fmt::format("waiting for {} on nodes that are {}", cpus, state),
          fmt::format("it needs {}, and nodes that it would use are {}; {}", cpus, state,
                      tally.all_cpus == 0
                          ? "psview shows them, and an administrator can change that"
                          : fmt::format("the others have {}", counted(tally.all_cpus, "CPU")))};
}

Wait wait_for_cpus(const State& state, const Shape& shape, const Tally& tally) {
  const std::string cpus = counted(shape.cpus, "CPU");
  const auto advice = [&](std::string_view obstacle) {
    if (tally.open_cpus == 0) {
      return fmt::format("it needs {}, and all are {}; it starts when others end", cpus, obstacle);
    }
    return fmt::format("it needs {}, and all but {} are {}; with fewer it may start now", cpus,
                       tally.open_cpus, obstacle);
  };
  const Shape::Option& option = shape.options.front();
  const CpuSet kept = state.cpus().exclusive() | state.prime_cpus();
  if ((kept | state.cpus().open()).includes(option.cpus)) {
    constexpr std::string_view kKept = "under a prime or an exclusive application";
    return {fmt::format("waiting for {}: all but {} are {}", cpus, tally.open_cpus, kKept),
            advice(kKept)};
  }
  const unsigned factor = state.site().partitions()[option.partition].cpu_factor;
  return {fmt::format("waiting for {}: {} with a free slot, at {} to a CPU{}{}", cpus,
                      tally.open_cpus, counted(factor, "application"),
                      state.prime_cpus().empty() ? "" : " and none beneath a prime one",
                      state.cpus().exclusive().empty() ? "" : " and none beside an exclusive one"),
          advice("taken")};
}

Wait wait_for_shape(const Shape& shape) {
  const std::string cpus = counted(shape.cpus, "CPU");
  if (shape.posting.request.exclusive) {
    return {"waiting for nodes that it can have to itself",
            "it needs nodes that nobody else is on; without -F exclusive it may start now"};
  }
  if (shape.posting.request.accelerated) {
    return {fmt::format("waiting for {} on adjacent nodes", cpus),
            fmt::format("it needs {} on adjacent nodes; without -A it may start now", cpus)};
  }
  return {fmt::format("waiting for {} in the shape that it asks for", cpus),
          "the free CPUs do not lie as it asks; without -N, -S, -L or -cc it may start now"};
}

Wait cause_of_wait(const State& state, const Shape& shape, const Tally& tally, Bytes free) {
  if (tally.all_cpus < shape.cpus) return wait_for_nodes(shape, tally);
  if (tally.open_cpus < shape.cpus) return wait_for_cpus(state, shape, tally);
  if (shape.memory > free) {
    return {fmt::format("waiting for memory: it needs {}, and {} is free",
                        describe_size(shape.memory), describe_size(free)),
            advice_on_memory(shape.memory, describe_size(free) + " is free")};
  }
  if (tally.mem > 0) {
    return {fmt::format("waiting for {} of memory on the nodes that have its CPUs",
                        describe_size(shape.memory)),
            advice_on_memory(shape.memory, "the nodes that have its CPUs have less free")};
  }
  const unsigned factor = state.site().partitions()[shape.options.front().partition].cpu_factor;
  if (factor > 1 && state.parties().taken().size() >= factor && !shape.posting.request.exclusive) {
    const std::string cpus = counted(shape.cpus, "CPU");
    return {
        fmt::format("waiting for {} in one party, of at most {}", cpus, factor),
        fmt::format("it needs {} that are free at the same moments; with fewer it may start now",
                    cpus)};
  }
  return wait_for_shape(shape);
}

std::string describe_limit(const Pool& pool, const Limit& limit) {
  return fmt::format(
      "the applications of {} may together have {}; it runs when enough of them have ended",
      pool.name, limit.words);
}

Wait wait_for_learned_size(const Charge& needed, Bytes free) {
  const std::string cause =
      fmt::format("waiting for memory: by {} it needs {}, and {} is free", describe(needed.source),
                  describe_size(needed.bytes), describe_size(free));
  return {cause, cause + "; if it needs less, say so with -m"};
}

std::string why_stopped_for_memory(const Application& app) {
  const Pool* pool = app.short_pool;
  const std::string shortage = pool == nullptr
                                   ? "memory is short"
                                   : fmt::format("memory is short for {}, with {}", pool->name,
                                                 pool->limit_on(Resource::memory)->words);
  if (app.parked == Parked::in_swap)
    return shortage + ", so it is parked in swap until there is room";
  return fmt::format("{}, and it has grown to {}; it goes on when there is room to grow further",
                     shortage, describe_size(app.footprint.size));
}

Wait wait_for_pool(const Application& app, const Obstacle& obstacle) {
  Wait wait{.lacks = obstacle.limit->resource};
  if (obstacle.earmark != nullptr) {
    wait.cause =
        fmt::format("what is left of {} for {} is kept for application {}, which is ahead of it",
                    obstacle.limit->words, obstacle.pool->name, obstacle.earmark->apid);
  } else if (wait.lacks == Resource::tasks) {
    wait.cause = fmt::format("it may run {} at once", counted(obstacle.limit->most, "task"));
  } else if (wait.lacks != Resource::load) {
    wait.cause = describe_limit(*obstacle.pool, *obstacle.limit);
  } else if (app.detached) {
    wait.cause = "its owner's earlier tasks keep the machine busy";
  } else {
    wait.cause = fmt::format("it is one of a sweep, and the {} that are launched fill the machine",
                             obstacle.pool->launched.size());
    wait.advice = wait.cause + "; it starts in its turn as they end";
  }
  return wait;
}

}  // namespace

std::string why_stopped(const Application& app) {
  if (app.suspended) return "it is suspended";
  if (app.moving() && !app.runs_while_moving)
    return fmt::format("it is moving to node {}", format_ids(nodes_of(app.moving_to)));
  if (app.blocked_by_prime) {
    return fmt::format("prime application {} has its CPUs", *app.blocked_by_prime);
  }
  if (app.blocked_by_booking) return "another user has booked its nodes";
  if (app.gpus.is_away()) return "it is parked, and goes on when its GPU is free again";
  if (app.waits_for_memory()) return why_stopped_for_memory(app);
  if (app.preempted) {
    return "it was preempted for a higher priority or another user's share, and will get its place "
           "back";
  }
  if (app.standing.deferred) {
    return "its owner's younger or earlier applications go first; it runs where they leave room";
  }
  return "";
}

std::string Explainer::reason(const Application& app) const {
  return app.launched ? why_stopped(app) : wait(app).reason();
}

Wait Explainer::wait(const Application& app) const {
  if (app.hold) return {*app.hold};
  if (app.suspended) return {"it is suspended"};
  if (!app.shape) return {"it can no longer be placed on this machine"};
  const std::vector<Earmark> ahead = earmarks_ahead_of(state_, app);
  if (const auto obstacle = obstacle_to(state_, app, ahead)) return wait_for_pool(app, *obstacle);
  if (auto wait = wait_for_gpus(state_, app, ahead)) return std::move(*wait);
  const Charge needed = memory_needed(state_, app);
  if (const Application* other = has_first_call(state_, app, needed.bytes)) {
    return {fmt::format("memory is short, and what comes free goes first to application {}",
                        other->apid())};
  }
  if (state_.memory().shortfall() > 0) {
    const std::string cause = "memory is short, so nothing new is launched until some is freed";
    return {cause, cause + "; psview shows who has it"};
  }
  if (app.posting.reservation) {
    return {fmt::format("waiting for other applications of reservation {} to end",
                        *app.posting.reservation)};
  }
  if (needed.bytes > std::max(app.shape->memory, survey().memory))
    return wait_for_learned_size(needed, survey().memory);
  const Shape::Explanation& explanation = explain(*app.shape);
  if (explanation.has_room && !app.shape->failed(Attempt::anywhere, state_.room_epoch())) {
    for (const Earmark& earmark : ahead) {
      if (!earmark.pool.empty()) continue;
      return {
          fmt::format("the free room is kept for application {}, which is ahead of it; with a "
                      "short --time it may be backfilled",
                      earmark.apid)};
    }
  }
  return explanation.wait;
}

const Shape::Explanation& Explainer::explain(const Shape& shape) const {
  Shape::Explanation& known = shape.cache.explanation;
  if (known.version != state_.version() || state_.needs_decision()) {
    const NodeSurvey& nodes = survey();
    const Tally tally = tally_nodes(state_, nodes, shape);
    Wait wait = cause_of_wait(state_, shape, tally, nodes.memory);
    wait.tally = tally.text();
    known = {.version = state_.version(),
             .wait = std::move(wait),
             .has_room = tally.open_cpus >= shape.cpus && tally.fit > 0};
  }
  return known;
}

const NodeSurvey& Explainer::survey() const {
  if (surveyed_version_ != state_.version() || state_.needs_decision()) {
    survey_ = survey_nodes(state_);
    surveyed_version_ = state_.version();
  }
  return survey_;
}

}  // namespace psched::gang

#include "gang/moves/relocation.h"

#include <algorithm>
#include <span>
#include <utility>

#include "config/error.h"
#include "config/spelling.h"
#include "gang/placement/picker.h"
#include "gang/state/room.h"

namespace psched::gang {
namespace {

Bytes charge_per_pe(const Application& app) { return total_of(app.charge) / app.places.size(); }

// The application as it is now, as if it were being posted.
Posting as_it_stands(const Application& app, Constraints constraints) {
  Posting posting = app.posting;
  Request& request = posting.request;
  if (std::exchange(request.least_pes, 0) > 0) {
    request.parts.front().pes = static_cast<unsigned>(app.places.size());
  }
  if (app.request().pinned()) {
    // Its PEs may share CPUs, so it is the CPUs that are placed.
    request = {.parts = {{.pes = app.cpus.size()}}, .exclusive = request.exclusive};
  }
  if (constraints == Constraints::kept) return posting;
  request.partition.clear();
  for (Part& part : request.parts) {
    part.nodes.reset();
    part.numa.reset();
    part.excluded = {};
    part.hard_labels.clear();
  }
  return posting;
}

Places map_cpus(const Machine& machine, const Application& app, const Places& singles) {
  std::map<Cpu, Cpu> image;
  for (const Cpu cpu : app.cpus) image.emplace(cpu, singles[image.size()].cpus.front());
  Places places;
  for (const Place& old : app.places) {
    std::vector<Cpu> cpus;
    for (const Cpu cpu : old.cpus) cpus.push_back(image[cpu]);
    places.push_back(place_on(machine, std::move(cpus)));
  }
  return places;
}

// Deals one part's new places to its PEs so that as many as can stay on their CPUs, or failing
// that with their memory.
void keep_in_place(std::span<const Place> old, std::span<Place> fresh) {
  std::vector<std::optional<Place>> dealt(old.size());
  std::vector<bool> taken(fresh.size());
  const auto match_by = [&](auto key) {
    std::multimap<unsigned, std::size_t> offers;
    for (std::size_t at = 0; at < fresh.size(); ++at) {
      if (!taken[at]) offers.emplace(key(fresh[at]), at);
    }
    for (std::size_t pe = 0; pe < old.size() && !offers.empty(); ++pe) {
      const auto offer = offers.lower_bound(key(old[pe]));
      if (dealt[pe] || offer == offers.end() || offer->first != key(old[pe])) continue;
      taken[offer->second] = true;
      dealt[pe] = std::move(fresh[offer->second]);
      offers.erase(offer);
    }
  };
  match_by([](const Place& place) { return place.cpus.front(); });
  match_by([](const Place& place) { return place.numa; });
  match_by([](const Place&) { return 0U; });
  std::ranges::transform(dealt, fresh.begin(), [](auto& place) { return std::move(*place); });
}

// The kernel remaps a confined application's memory by position, so its NUMA nodes must map one to
// one and in order.
bool keeps_numa_order(const Places& from, const Places& to) {
  std::map<NumaId, NumaId> image;
  for (std::size_t pe = 0; pe < from.size(); ++pe) {
    if (image.try_emplace(from[pe].numa, to[pe].numa).first->second != to[pe].numa) return false;
  }
  return std::ranges::adjacent_find(image, [](const auto& left, const auto& right) {
           return left.second >= right.second;
         }) == image.end();
}

class MoveSearch {
 public:
  MoveSearch(const State& state, const Application& app, const CpuSet& cpus,
             Constraints constraints)
      : state_(state),
        app_(app),
        posting_(as_it_stands(app, constraints)),
        room_{cpus, state.memory().room(app.charge), app.cpu_use.busy} {
    room_.memory.total = UINT64_MAX;  // A move needs no more than it has.
    if (app.posting.reservation) {
      room_.memory = state.memory().room_when_empty();
      room_.cpus &= state.resources().reservation(*app.posting.reservation).cpu_use.slots;
    }
  }

  // Throws if it could not fit even an empty machine any more.
  std::optional<Places> find() {
    std::optional<Places> places = place(posting_, room_);
    if (places && app_.request().pinned()) places = map_cpus(state_.machine(), app_, *places);
    if (app_.request().strict_memory) {
      if (places && !keeps_numa_order(app_.places, *places)) places = numa_by_numa();
    } else if (places && !app_.request().pinned()) {
      std::size_t first = 0;
      for (const Part& part : posting_.request.parts) {
        keep_in_place(std::span(app_.places).subspan(first, part.pes),
                      std::span(*places).subspan(first, part.pes));
        first += part.pes;
      }
    }
    return places;
  }

  // The NUMA node that could not take its share of the memory, if there is one.
  std::optional<NumaId> overflowing(const Places& to) const {
    MemoryUse arriving;
    for (const Place& place : to) arriving[place.numa] += charge_per_pe(app_);
    // A guess may spill, as it could at its launch; what is declared or measured may not.
    if (!app_.measured_memory && !app_.request().declares_memory()) return std::nullopt;
    for (std::size_t pe = 0; pe < to.size(); ++pe) {
      const NumaId numa = to[pe].numa;
      if (numa != app_.places[pe].numa && arriving[numa] > room_.memory.pools[numa]) return numa;
    }
    return std::nullopt;
  }

 private:
  std::optional<Places> place(const Posting& posting, const Room& room) const {
    Shape shape = *state_.shape_of(posting);
    // So that the ranking passes over nodes that lack room for what it really uses.
    shape.memory = total_of(app_.charge);
    return state_.placer().place(shape, room);
  }

  // Each of its NUMA nodes in turn onto the next one that holds those PEs.
  std::optional<Places> numa_by_numa() const {
    if (posting_.request.parts.size() > 1 || posting_.request.accelerated ||
        app_.request().pinned())
      return {};
    Places places = app_.places;
    NumaId next = 0;
    for (const NumaId from : numa_of(app_.places)) {
      Posting some = posting_;
      some.request.parts.front().pes =
          static_cast<unsigned>(std::ranges::count(app_.places, from, &Place::numa));
      std::optional<Places> found;
      for (; !found && next < room_.memory.pools.size(); ++next) {
        found =
            place(some, {room_.cpus & state_.machine().cpus_near({next}), room_.memory, room_.own});
      }
      if (!found) return std::nullopt;
      auto fresh = found->begin();
      for (std::size_t pe = 0; pe < places.size(); ++pe) {
        if (app_.places[pe].numa == from) places[pe] = *fresh++;
      }
    }
    return keeps_numa_order(app_.places, places) ? std::optional(places) : std::nullopt;
  }

  const State& state_;
  const Application& app_;
  Posting posting_;
  Room room_;
};

CpuSet reachable_respecting(const State& state, const Application& app, Earmarks respected) {
  CpuSet cpus = room_for(state, app.posting, respected).cpus;
  // A preempted application cannot stay in its slots, as others are using them.
  if (!app.preempted)
    cpus |= (app.cpus | app.cpu_use.exclusive) & permitted_cpus(state, app.posting);
  return app.prime ? cpus | app.cpus : cpus;
}

[[noreturn]] void explain_no_room(const State& state, const Application& app, const NodeSet& nodes,
                                  const CpuSet& reachable) {
  const CpuSet wanted = state.machine().cpus_of(nodes);
  const std::string opening =
      fmt::format("application {} cannot move to node {}", app.apid(), excerpt(format_ids(nodes)));
  if (wanted.size() < app.cpus.size()) {
    throw Error("{}: it needs {} and would have {}; name more nodes", opening,
                counted(app.cpus.size(), "CPU"), wanted.size());
  }
  if (app.posting.reservation) throw Error("{}: it must stay inside its reservation", opening);
  if ((wanted & permitted_cpus(state, app.posting)).size() < app.cpus.size()) {
    throw Error("{}: that is down, booked, under a prime application or in another role", opening);
  }
  if (reachable.size() < app.cpus.size()) {
    throw Error("{}: it needs {} with a free slot and would have {}; name other nodes", opening,
                counted(app.cpus.size(), "CPU"), reachable.size());
  }
  throw Error(
      "{}: there is too little memory there, or its -N, -S, -ss, -A or partition forbids it",
      opening);
}

}  // namespace

CpuSet reachable_cpus(const State& state, const Application& app) {
  const CpuSet cpus = reachable_respecting(state, app, state.earmarks());
  CpuSet near;
  for (const GpuId& id : app.gpus.ids) {
    const GpuTable& gpus = state.site().gpus();
    if (const std::optional<unsigned> index = gpus.index_of(id)) near |= gpus.all()[*index].near;
  }
  // Only a drain, a booking or a prime application takes it away from its GPUs.
  const bool may_stay = permitted_cpus(state, app.posting).includes(app.cpus);
  return may_stay && !near.empty() ? cpus & (near | app.cpus) : cpus;
}

std::optional<Places> relocate(const State& state, const Application& app, const CpuSet& cpus,
                               Constraints constraints) {
  if (cpus.size() < app.cpus.size()) return std::nullopt;
  try {
    MoveSearch search(state, app, cpus, constraints);
    auto places = search.find();
    if (places && *places != app.places && !search.overflowing(*places)) return places;
  } catch (const Error&) {
    // Labels or partitions have changed so that it would not be placed today; it stays.
  }
  return std::nullopt;
}

Places relocate_to(const State& state, const Application& app, const NodeSet& nodes) {
  check_can_move(app);
  if (nodes.empty()) throw Error("name at least one node to move application {} to", app.apid());
  CpuSet cpus;
  for (const Nid nid : nodes) cpus |= state.machine().node(nid).cpus;
  if (cpus.includes(app.cpus)) {
    throw Error("application {} is on node {} already", app.apid(),
                format_ids(nodes_of(app.places)));
  }
  cpus &= reachable_respecting(state, app, {});
  MoveSearch search(state, app, cpus, Constraints::overridden);
  auto places = search.find();
  if (!places) explain_no_room(state, app, nodes, cpus);
  if (const auto full = search.overflowing(*places)) {
    throw Error(
        "application {} cannot move: NUMA node {} is too full for its {} of memory; it "
        "stays where it is",
        app.apid(), *full, describe_size(total_of(app.charge)));
  }
  return std::move(*places);
}

}  // namespace psched::gang

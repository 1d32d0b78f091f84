#include "gang/state/state.h"

#include <algorithm>
#include <span>
#include <utility>

#include "config/error.h"

namespace psched::gang {
namespace {

using Account = MemoryBooks::Account;

// What is measured, where it is; and of a claim, what it has yet to touch, where it should go.
MemoryUse charge_for(const Application& app) {
  if (!app.measured) return app.claim;
  MemoryUse charge = *app.measured;
  Bytes untouched = claims_memory(app.request()) ? less(total_of(app.claim), total_of(charge)) : 0;
  for (const auto& [numa, bytes] : less(app.claim, *app.measured)) {
    if (untouched == 0) break;
    charge[numa] += std::min(bytes, untouched);
    untouched = less(untouched, bytes);
  }
  return charge;
}

MemoryRoom room_of(const MemoryUse& use, std::size_t pools) {
  MemoryRoom room{std::vector<Bytes>(pools), total_of(use)};
  for (const auto& [numa, bytes] : use) room.pools[numa] = bytes;
  return room;
}

}  // namespace

MemoryUse Holding::undrawn() const {
  // An application may have put on one node what was reserved on another.
  MemoryUse left = less(memory, drawn);
  Bytes excess = less(total_of(left), less(total_of(memory), total_of(drawn)));
  for (auto& [numa, bytes] : left) {
    const Bytes cut = std::min(bytes, excess);
    bytes -= cut;
    excess -= cut;
  }
  return left;
}

State::State(const Hardware& hardware, const Settings& settings)
    : machine(hardware, settings),
      site(machine, settings),
      cpus(machine, site),
      memory(machine, site),
      parties(site) {}

const Application& State::find(Apid apid) const {
  const auto found = applications.find(apid);
  if (found == applications.end()) throw Error("there is no application {}", apid);
  return found->second;
}

Application& State::find(Apid apid) {
  return applications.at(std::as_const(*this).find(apid).apid());
}

const Application& State::find_launched(Apid apid) const {
  const Application& app = find(apid);
  if (!app.launched) throw Error("application {} is still posted; wait until it is launched", apid);
  return app;
}

Application& State::find_launched(Apid apid) {
  return applications.at(std::as_const(*this).find_launched(apid).apid());
}

const Holding& State::holding(ResId id) const {
  const auto found = holdings.find(id);
  if (found == holdings.end()) throw Error("there is no reservation {}", id);
  return found->second;
}

Holding* State::holding_of(const Application& app) {
  return app.posting.reservation ? &holdings.at(*app.posting.reservation) : nullptr;
}

std::shared_ptr<const Shape> State::shape_of(const Posting& posting) const {
  std::optional<Bounds> bounds;
  if (posting.reservation) {
    const Holding& held = holding(*posting.reservation);
    bounds = {fmt::format("reservation {}", *posting.reservation), held.entry.slots};
    if (held.limits_memory) bounds->memory = room_of(held.memory, machine.memory().size());
  } else if (auto known = shapes.find(posting)) {
    return known;
  }
  return std::make_shared<Shape>(machine, site, posting, bounds);
}

CpuSet State::permitted(const Posting& posting) const {
  return site.available_to(posting.batch, posting.uid) - prime_cpus;
}

Room State::room_for(const Posting& posting, std::span<const Claim> respected) const {
  if (posting.reservation) {
    const Holding& held = holding(*posting.reservation);
    const bool own_memory = held.limits_memory && claims_memory(posting.request);
    return {held.entry.slots - held.taken - prime_cpus,
            own_memory ? room_of(held.undrawn(), machine.memory().size())
                       : memory.room(held.undrawn())};
  }
  Room room = open_room(respected);
  room.cpus &= permitted(posting);
  if (posting.request.exclusive) {
    CpuSet wanted = machine.cpus() - cpus.unheld();
    for (const Claim& claim : respected) wanted |= claim.cpus;
    room.cpus -= machine.whole_nodes(wanted);
  }
  return room;
}

Room State::open_room(std::span<const Claim> respected) const {
  Room room{.cpus = cpus.open(), .memory = memory.room(), .seats = seats(respected)};
  for (const Claim& claim : respected) {
    // Where a gang is in its way, it will have that gang's slot.
    for (const Cpu cpu : (claim.cpus & room.cpus) - seated_in_its_way(*this, claim)) {
      if (cpus.free_slots(cpu) <= 1) room.cpus.erase(cpu);
    }
    if (claim.exclusive) room.cpus -= claim.cpus;
    deduct(room.memory, claim.memory);
  }
  return room;
}

std::optional<std::vector<CpuSet>> State::seats(std::span<const Claim> respected) const {
  const std::vector<Partition>& partitions = site.partitions();
  const auto full = [&](const Partition& partition) { return parties.full(partition); };
  if (std::ranges::none_of(partitions, full)) return std::nullopt;
  std::vector<CpuSet> gaps;
  for (unsigned index = 0; index < partitions.size(); ++index) {
    const Partition& partition = partitions[index];
    if (!full(partition)) {
      gaps.push_back(partition.cpus);
      continue;
    }
    for (const unsigned party : parties.in(partition))
      gaps.push_back(partition.cpus - parties.taken()[party]);
    for (const Claim& claim : respected) {
      if (claim.partition == index) gaps.back() -= claim.cpus;
    }
  }
  return gaps;
}

bool State::has_gasid_for(const Posting& posting, std::span<const Claim> respected) const {
  if (!posting.request.accelerated) return true;
  const auto promised = std::ranges::count_if(respected, &Claim::accelerated);
  return gasids_used + promised < site.settings().gasids;
}

MemoryUse State::memory_wanted(const Request& request, const Places& places) const {
  MemoryUse wanted;
  auto place = places.begin();
  for (const Part& part : request.parts) {
    const Bytes each = memory_per_pe(site.outline(), request, part);
    for (unsigned pe = 0; pe < part.pes && place != places.end(); ++pe) {
      wanted[(place++)->numa] += each;
    }
  }
  return wanted;
}

void State::launch(Application& app, Places places) {
  app.launched = true;
  app.started = now;
  app.shape.reset();
  ++app.user->launched;
  gasids_used += app.request().accelerated ? 1 : 0;
  malleable += app.request().least_pes > 0 ? 1 : 0;
  launched.insert(std::ranges::upper_bound(launched, app.apid(), {}, &Application::apid), &app);
  replace(app, std::move(places));
}

void State::remove(Application& app) {
  if (app.launched) {
    parties.unseat(app);
    enter(app, {});
    charge(app, {});
    --app.user->launched;
    gasids_used -= app.request().accelerated ? 1 : 0;
    malleable -= app.request().least_pes > 0 ? 1 : 0;
    launched.erase(std::ranges::lower_bound(launched, app.apid(), {}, &Application::apid));
    parties_stale = true;
  } else {
    posted.remove(app);
  }
  if (Holding* held = holding_of(app)) --held->applications;
  const Apid apid = app.apid();
  std::erase_if(claims, [&](const Claim& claim) { return claim.holder == apid; });
  applications.erase(apid);
  note_room();
}

void State::replace(Application& app, Places places) {
  parties.unseat(app);
  app.places = std::move(places);
  app.cpus = cpus_of(app.places);
  MemoryUse returned = app.charge;
  if (const Holding* held = holding_of(app)) add_to(returned, held->undrawn());
  app.claim = memory.spill(memory_wanted(app.request(), app.places), returned);
  rebook(app);
}

void State::rebook(Application& app) {
  CpuEntry entry{.slots = app.cpus | cpus_of(app.moving_to) | cpus_of(app.malleable.offered),
                 .lent_out = app.preempted};
  if (app.request().exclusive && !app.posting.reservation) {
    entry.exclusive = machine.whole_nodes(entry.slots);
  }
  if (!app.runnable()) parties.unseat(app);
  if (app.runnable() && !app.home) parties.seat(app);
  if (app.moving()) entry.busy = cpus_of(app.moving_to);
  if (app.runnable() && !app.asleep) entry.busy = entry.slots;
  enter(app, std::move(entry));
  recharge(app);
  parties_stale = true;
  note_change();
}

void State::recharge(Application& app) {
  MemoryUse due = charge_for(app);
  if (app.moving()) {
    const Bytes each = total_of(due) / app.places.size();
    for (std::size_t pe = 0; pe < app.places.size(); ++pe) {
      if (app.moving_to[pe].numa != app.places[pe].numa) due[app.moving_to[pe].numa] += each;
    }
  }
  if (app.malleable.offered.size() > app.places.size()) {
    add_to(due, less(memory_wanted(app.request(), app.malleable.offered), app.claim));
  }
  charge(app, std::move(due));
}

void State::enter(Application& app, CpuEntry entry) {
  Holding* held = holding_of(app);
  if (held == nullptr) {
    cpus.remove(app.entry);
    cpus.add(entry);
  } else {
    // The reservation has the slots already.
    cpus.remove({.busy = app.entry.busy});
    cpus.add({.busy = entry.busy});
    held->taken = (held->taken - app.entry.slots) | entry.slots;
  }
  app.entry = std::move(entry);
}

void State::charge(Application& app, MemoryUse due) {
  if (Holding* held = holding_of(app)) {
    memory.remove(Account::reserved, held->undrawn());
    held->drawn = less(held->drawn, app.charge);
    add_to(held->drawn, due);
    memory.add(Account::reserved, held->undrawn());
  }
  memory.remove(Account::charged, app.charge);
  memory.add(Account::charged, due);
  app.charge = std::move(due);
}

void State::add_holding(ResId id, const Posting& posting, const Places& places) {
  Holding held{.posting = posting,
               .entry = {.slots = cpus_of(places)},
               .memory = memory.spill(memory_wanted(posting.request, places), {}),
               .limits_memory = claims_memory(posting.request)};
  if (posting.request.exclusive) held.entry.exclusive = machine.whole_nodes(held.entry.slots);
  cpus.add(held.entry);
  memory.add(Account::reserved, held.undrawn());
  holdings.emplace(id, std::move(held));
  note_change();
}

void State::remove_holding(ResId id) {
  const Holding& held = holding(id);
  if (held.applications > 0)
    throw Error("reservation {} still has applications; end them first", id);
  cpus.remove(held.entry);
  memory.remove(Account::reserved, held.undrawn());
  holdings.erase(id);
  note_room();
}

}  // namespace psched::gang

#include "gang/state/resource_ledger.h"

#include <algorithm>
#include <utility>

#include "config/error.h"

namespace psched::gang {
namespace {

// What is measured counts where it lies. What is kept for it and untouched counts where that is
// expected to go.
MemoryUse charge_at_rest(const Application& app) {
  if (app.parked == Parked::in_swap) return {};
  if (!app.measured_memory) return app.expected_memory;
  MemoryUse charge = *app.measured_memory;
  if (!app.request().declares_memory() && app.footprint.kept.bytes == 0) return charge;
  Bytes untouched = less(total_of(app.expected_memory), total_of(charge));
  for (const auto& [numa, bytes] : less(app.expected_memory, *app.measured_memory)) {
    if (untouched == 0) break;
    charge[numa] += std::min(bytes, untouched);
    untouched = less(untouched, bytes);
  }
  return charge;
}

}  // namespace

MemoryUse ReservationRecord::unused_memory() const {
  // An application may have put on one node what was reserved on another.
  MemoryUse left = less(memory, used_memory);
  Bytes excess = less(total_of(left), less(total_of(memory), total_of(used_memory)));
  for (auto& [numa, bytes] : left) {
    const Bytes cut = std::min(bytes, excess);
    bytes -= cut;
    excess -= cut;
  }
  return left;
}

const ReservationRecord& ResourceLedger::reservation(ResId id) const {
  const auto found = reservations_.find(id);
  if (found == reservations_.end()) throw Error("there is no reservation {}", id);
  return found->second;
}

ReservationRecord* ResourceLedger::reservation_of(const Application& app) {
  return app.posting.reservation ? &reservations_.at(*app.posting.reservation) : nullptr;
}

void ResourceLedger::refresh() {
  cpus_.refresh();
  memory_.refresh();
}

void ResourceLedger::set_outside(const MemoryUse& memory, Bytes usable_swap) {
  memory_.set_outside(memory);
  memory_.set_swap(usable_swap);
}

void ResourceLedger::add_reservation(ResId id, const Request& request, const Places& places) {
  ReservationRecord record{
      .cpu_use = {.slots = cpus_of(places)},
      .memory = memory_.spill(expected_memory(site_.summary(), request, places), {}),
      .limits_memory = request.declares_memory()};
  if (request.exclusive) record.cpu_use.exclusive = machine_.whole_nodes(record.cpu_use.slots);
  cpus_.add(record.cpu_use);
  memory_.add(MemoryLedger::Holder::reserved, record.unused_memory());
  reservations_.emplace(id, std::move(record));
}

void ResourceLedger::remove_reservation(ResId id) {
  const ReservationRecord& record = reservation(id);
  if (record.applications > 0) {
    throw Error("reservation {} still has applications; end them first", id);
  }
  cpus_.remove(record.cpu_use);
  memory_.remove(MemoryLedger::Holder::reserved, record.unused_memory());
  reservations_.erase(id);
}

void ResourceLedger::add(const Application& app) {
  if (ReservationRecord* record = reservation_of(app)) ++record->applications;
}

void ResourceLedger::remove(Application& app) {
  if (app.launched) {
    set_cpu_use(app, {});
    set_charge(app, {});
  }
  if (ReservationRecord* record = reservation_of(app)) --record->applications;
}

void ResourceLedger::expect_memory(Application& app) const {
  MemoryUse its_own = app.charge;
  if (const auto& id = app.posting.reservation) add_to(its_own, reservation(*id).unused_memory());
  MemoryUse wanted = expected_memory(site_.summary(), app.request(), app.places);
  if (app.footprint.kept.bytes > (app.request().declares_memory() ? total_of(wanted) : 0)) {
    wanted.clear();
    spread_over(app.places, app.footprint.kept.bytes, wanted);
  }
  app.expected_memory = memory_.spill(wanted, its_own);
}

void ResourceLedger::update(Application& app) {
  // During a move or a resize it has both the old places and the new.
  CpuUse use{.slots = app.cpus | cpus_of(app.moving_to) | cpus_of(app.malleable.offered),
             .preempted = app.preempted};
  if (app.request().exclusive && !app.posting.reservation) {
    use.exclusive = machine_.whole_nodes(use.slots);
  }
  if (app.competes() && !app.standing.deferred) use.busy = use.slots;
  if (app.moving()) use.busy = cpus_of(app.moving_to);
  set_cpu_use(app, std::move(use));
  update_memory(app);
}

void ResourceLedger::update_memory(Application& app) {
  MemoryUse charge = charge_at_rest(app);
  if (const Bytes more = less(app.gpus.least_charge, total_of(charge)); more > 0)
    spread_over(app.places, more, charge);
  if (app.moving()) {
    const Bytes each = total_of(charge) / app.places.size();
    for (std::size_t pe = 0; pe < app.places.size(); ++pe) {
      if (app.moving_to[pe].numa != app.places[pe].numa) charge[app.moving_to[pe].numa] += each;
    }
  }
  if (const Places& offered = app.malleable.offered; offered.size() > app.places.size()) {
    const MemoryUse grown = expected_memory(site_.summary(), app.request(), offered);
    add_to(charge, less(grown, app.expected_memory));
  }
  set_charge(app, std::move(charge));
}

void ResourceLedger::set_cpu_use(Application& app, CpuUse use) {
  if (ReservationRecord* record = reservation_of(app)) {
    // The reservation has the slots already.
    cpus_.replace({.busy = app.cpu_use.busy}, {.busy = use.busy});
    record->used_cpus = (record->used_cpus - app.cpu_use.slots) | use.slots;
  } else {
    cpus_.replace(app.cpu_use, use);
  }
  app.cpu_use = std::move(use);
}

void ResourceLedger::set_charge(Application& app, MemoryUse charge) {
  using Holder = MemoryLedger::Holder;
  if (ReservationRecord* record = reservation_of(app)) {
    memory_.remove(Holder::reserved, record->unused_memory());
    record->used_memory = less(record->used_memory, app.charge);
    add_to(record->used_memory, charge);
    memory_.add(Holder::reserved, record->unused_memory());
  }
  memory_.remove(Holder::charged, app.charge);
  memory_.add(Holder::charged, charge);
  app.charge = std::move(charge);
}

}  // namespace psched::gang

// State's operations on an application's memory.
#include <utility>

#include "gang/state/state.h"

namespace psched::gang {
namespace {

// Pages on a NUMA node that the machine model lacks count on the nodes of the application's PEs. On
// a machine that is read from a description, all do.
MemoryUse on_known_nodes(const Machine& machine, const Places& places, const MemoryUse& use) {
  MemoryUse known;
  Bytes elsewhere = 0;
  for (const auto& [numa, bytes] : use) {
    const bool has_memory = numa < machine.memory().size() && machine.memory()[numa] > 0;
    (has_memory && !machine.described() ? known[numa] : elsewhere) += bytes;
  }
  if (elsewhere > 0) spread_over(places, elsewhere, known);
  return known;
}

}  // namespace

void State::set_measured_memory(const Application& app, const MemoryUse& use) {
  edit(app).measured_memory = on_known_nodes(machine_, app.places, use);
  edit(app).footprint.size = total_of(use);
  recharge(edit(app));
}

void State::recharge(Application& app) {
  const MemoryUse before = app.charge;
  const Amounts counted = app.counted;
  resources_.update_memory(app);
  pools_.update(app);
  if (app.counted != counted) note_change();
  if (app.charge == before) return;
  // Only then does memory limit the size of a party.
  needs_regrouping_ |= memory().oversubscribed();
  total_of(less(before, app.charge)) > 0 ? note_room_freed() : note_change();
}

void State::set_footprint(const Application& app, const Footprint& footprint) {
  const Footprint before = std::exchange(edit(app).footprint, footprint);
  if (before.kept != footprint.kept) {
    resources_.expect_memory(edit(app));
    recharge(edit(app));
  }
  if (before.growing == footprint.growing) return;
  applications_.relist(edit(app));
  note_change();
}

void State::note_size(const Application& app, const Size& size) {
  if (app.is_in_array()) app.job->sizes.note(app.apid(), size);
  for (const auto& sizes : {app.command_sizes, app.program_sizes}) {
    if (sizes) sizes->note(app.apid(), size);
  }
  note_change();
}

void State::stop_for_memory(const Application& app, const Pool* short_pool) {
  edit(app).short_pool = short_pool;
  edit(app).footprint.has_waited = true;
  if (!std::exchange(edit(app).stopped_for_memory, true)) update_ledgers(edit(app));
}

void State::resume_from_memory_stop(const Application& app) {
  if (std::exchange(edit(app).stopped_for_memory, false)) update_ledgers(edit(app));
}

void State::park(const Application& app, Parked how, const Pool* short_pool) {
  Application& record = edit(app);
  record.parked = how;
  record.short_pool = short_pool;
  record.charge_when_parked = total_of(app.charge);
  actions_.emplace_back(Park{app.apid(), how == Parked::in_swap, app.arrival});
  update_ledgers(record);
  note_room_freed();
}

void State::unpark(const Application& app) {
  edit(app).parked = Parked::no;
  edit(app).unparked = now_;
  update_ledgers(edit(app));
}

void State::note_failed_checkpoint(const Application& app) {
  edit(app).unsavable_until = now_ + std::chrono::minutes(10);
  if (app.parked == Parked::being_saved) unpark(app);
}

}  // namespace psched::gang

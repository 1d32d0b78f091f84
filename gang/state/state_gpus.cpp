// State's operations on GPUs.
#include <algorithm>
#include <utility>

#include "gang/state/state.h"

namespace psched::gang {

void State::set_gpus(std::optional<std::vector<Gpu>> gpus) {
  site_.gpus().set(std::move(gpus));
  reshape_posted();
}

void State::set_gpu_states(std::vector<GpuState> states) {
  site_.gpus().set_states(std::move(states));
  note_room_freed();
}

double State::gpus_in_cpus(const Application& app) const {
  const double gpus = static_cast<double>(app.demand[Resource::gpus]) / kWholeGpu;
  return gpus * machine_.cpus().size() / std::max(site_.gpus().size(), 1U);
}

// Nobody else can have a GPU, so it counts whether its holder uses it or not.
void State::charge_gpu_time(Duration span) {
  for (const Application* app : applications_.with_gpus()) {
    if (app->gpus.is_away()) continue;
    const double gpus = static_cast<double>(app->demand[Resource::gpus]) / kWholeGpu;
    app->user->gpu_time += gpus * to_seconds(span);
    app->user->past_cpu_time += gpus_in_cpus(*app) * to_seconds(span);
  }
}

void State::adopt_gpus(const Application& app, GpuIds gpus, std::optional<Bytes> parked) {
  edit(app).gpus = {.ids = std::move(gpus),
                    .parking = parked ? GpuParking::away : GpuParking::no,
                    .lent_to = app.apid(),
                    .least_charge = parked.value_or(0)};
  update_ledgers(edit(app));
}

void State::set_gpu_use(const Application& app, Bytes in_use, bool idle) {
  edit(app).gpus.in_use = in_use;
  if (std::exchange(edit(app).gpus.idle, idle) != idle) update_ledgers(edit(app));
}

void State::park_gpu(const Application& app, Apid borrower) {
  GpuHold& hold = edit(app).gpus;
  hold.parking = GpuParking::leaving;
  hold.lent_to = borrower;
  hold.least_charge = total_of(app.charge) + hold.in_use;
  edit(applications_.find(borrower)).gpus.is_on_loan = true;
  actions_.emplace_back(TransferGpu{app.apid(), true, hold.least_charge});
  update_ledgers(edit(app));
}

void State::unpark_gpu(const Application& app) {
  GpuHold& hold = edit(app).gpus;
  hold.parking = GpuParking::returning;
  hold.is_on_loan = false;
  actions_.emplace_back(TransferGpu{app.apid(), false, hold.least_charge});
  update_ledgers(edit(app));
}

void State::end_gpu_transfer(const Application& app, bool succeeded) {
  constexpr Duration kRestAfterFailure = std::chrono::minutes(10);
  GpuHold& hold = edit(app).gpus;
  const bool was_leaving = hold.parking == GpuParking::leaving;
  hold.parking = was_leaving == succeeded ? GpuParking::away : GpuParking::no;
  hold.since = now_;
  if (was_leaving && !succeeded) hold.unparkable_until = now_ + kRestAfterFailure;
  if (!was_leaving) hold.lent_to = app.apid();
  if (!hold.is_away()) hold.least_charge = 0;
  update_ledgers(edit(app));
  note_room_freed();
}

}  // namespace psched::gang

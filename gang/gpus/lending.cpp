#include "gang/gpus/lending.h"

#include <algorithm>
#include <tuple>

#include "gang/api/deadline.h"
#include "gang/memory/sizing.h"
#include "gang/state/memory_pool.h"
#include "gang/state/room.h"

namespace psched::gang {
namespace {

constexpr Duration kLongestLoan = std::chrono::minutes(30);
// For the borrower to be launched, or for whatever made a return fail to go away.
constexpr Duration kPatience = std::chrono::seconds(10);

// Twenty times what its copies out and in take, at 0.2 s a gigabyte, so that it loses under 5%.
Duration least_gpu_turn(const Application& app) {
  constexpr double kSecondsPerGiB = 8;
  const double size = static_cast<double>(app.gpus.in_use) / kGiB;
  return std::max<Duration>(span_of(kSecondsPerGiB * size), std::chrono::seconds(5));
}

// The others that have its GPU, or are parked from it.
std::vector<const Application*> sharers_of(const State& state, const Application& app) {
  std::vector<const Application*> sharers;
  std::ranges::copy_if(
      state.applications().with_gpus(), back_inserter(sharers), [&](const Application* other) {
        return other != &app && std::ranges::count(other->gpus.ids, app.gpus.ids.front()) > 0;
      });
  return sharers;
}

bool can_return(const State& state, const Application& app) {
  const GpuTable& table = state.site().gpus();
  const std::optional<unsigned> index = table.index_of(app.gpus.ids.front());
  const GpuState now = index ? table.state(*index) : GpuState::unseen;
  const auto goes_after = [&](const Application* other) {
    return other->gpus.is_away() && (other->suspended || std::pair(other->started, other->apid()) >
                                                             std::pair(app.started, app.apid()));
  };
  // One of its own threads does the copying.
  return (now == GpuState::up || now == GpuState::drained) && !app.suspended &&
         std::ranges::all_of(sharers_of(state, app), goes_after);
}

bool fits_instead_of(const State& state, const Application& app, const Application& holder) {
  const Applications all = state.applications().with_gpus();
  std::vector<const Application*> others(all.begin(), all.end());
  std::erase(others, &holder);
  Room room = room_for(state, app.posting, {});
  room.gpus = gpu_room(state, others, app.apid());
  return holder.gpus.in_use + memory_needed(state, app).bytes <= room.memory.total &&
         state.placer().place(*app.shape, room);
}

}  // namespace

bool GpuLending::has_passed(const State& state, Time when) {
  if (when > state.now()) bring_forward(next_review_, when);
  return when <= state.now();
}

void GpuLending::take_back(State& state) {
  next_review_.reset();
  const ApplicationTable& apps = state.applications();
  for (const Application* app : apps.with_gpus()) {
    const GpuHold& hold = app->gpus;
    if (!hold.is_away() || !can_return(state, *app)) continue;
    const bool is_promised = apps.contains(hold.lent_to) && !apps.find(hold.lent_to).launched;
    const bool has_failed = hold.lent_to == app->apid() && !hold.is_on_loan;
    if (!(is_promised || has_failed) || has_passed(state, hold.since + kPatience))
      state.unpark_gpu(*app);
  }
}

bool GpuLending::may_be_parked(const State& state, const Application& app) {
  const GpuHold& hold = app.gpus;
  const GpuTable& table = state.site().gpus();
  const std::optional<unsigned> index = table.index_of(hold.ids.front());
  const bool is_allowed = app.request().parkable || state.site().settings().gpu_park_all;
  return is_allowed && hold.ids.size() == 1 && app.request().gpus.value().memory == 0 && index &&
         table.all()[*index].can_be_parked && app.may_grow && app.runnable() && !app.prime &&
         !app.terminated && hold.parking == GpuParking::no &&
         hold.in_use <= free_memory_for(state, app) && has_passed(state, hold.unparkable_until) &&
         has_passed(state, hold.since + (hold.idle ? Duration() : least_gpu_turn(app)));
}

bool GpuLending::should_make_way(const State& state, const Application& holder,
                                 const Application& claimant) {
  if (holder.rank() > claimant.rank() ||
      std::ranges::count(claimant.posting.parents, holder.apid()) > 0 ||
      !may_be_parked(state, holder)) {
    return false;
  }
  const Duration loan = std::max(least_gpu_turn(holder), claimant.predicted.time);
  if (!holder.gpus.idle && holder.expected_left() < 2 * loan) {
    // Without a --time, it is expected to run the longer the longer it has.
    if (!holder.request().time) bring_forward(next_review_, state.now() + loan / 4);
    return false;
  }
  return fits_instead_of(state, claimant, holder);
}

// Its prediction has proved wrong by far.
void GpuLending::park_late_borrower(State& state) {
  for (const Application* app : state.applications().with_gpus()) {
    if (!app->gpus.is_on_loan || sharers_of(state, *app).empty()) continue;
    if (has_passed(state, app->started + 2 * app->predicted.time) && may_be_parked(state, *app))
      return state.park_gpu(*app, app->apid());
  }
}

void GpuLending::lend(State& state) {
  const ApplicationTable& apps = state.applications();
  const auto has_gpus = [](const Earmark& earmark) { return !earmark.gpus.empty(); };
  park_late_borrower(state);
  const auto earmark = std::ranges::find_if(state.earmarks(), has_gpus);
  if (earmark == state.earmarks().end()) return;
  const Application& claimant = apps.find(earmark->apid);
  const auto is_making_way = [&](const Application* app) {
    return app->gpus.parking != GpuParking::no && app->gpus.lent_to == claimant.apid();
  };
  const GpuRoom room = gpu_room(state, apps.with_gpus(), claimant.apid());
  if (claimant.predicted.time > kLongestLoan ||
      open_gpus(*claimant.shape, room).size() >= claimant.request().gpu_count() ||
      std::ranges::any_of(apps.with_gpus(), is_making_way)) {
    return;
  }
  std::vector<const Application*> willing;
  std::ranges::copy_if(apps.with_gpus(), back_inserter(willing), [&](const Application* holder) {
    return should_make_way(state, *holder, claimant);
  });
  if (willing.empty()) return;
  const auto cost = [](const Application* app) {
    return std::tuple(!app->gpus.idle, app->gpus.in_use);
  };
  state.park_gpu(*std::ranges::min(willing, {}, cost), claimant.apid());
}

}  // namespace psched::gang

#include "gang/state/vacancies.h"

#include <algorithm>
#include <utility>

#include "gang/state/room.h"

namespace psched::gang {

Vacancies::Vacancies(const State& state, const Application& app, Bytes memory_needed,
                     CpuSet reclaimable)
    : state_(state),
      app_(app),
      permitted_(permitted_cpus(state, app.posting) & app.shape->options.front().cpus),
      reclaimable_(std::move(reclaimable)),
      cpus_(state.cpus()),
      needed_(std::max(memory_needed, app.shape->memory)),
      free_memory_(state.memory().room().total),
      gpu_holders_(state.applications().with_gpus().begin(),
                   state.applications().with_gpus().end()) {}

// An exit from a reservation returns its CPUs and memory to that, and frees none.
bool Vacancies::is_in_the_way(const Application& other) const {
  if (has_gpus()) return !other.posting.reservation;
  const auto suits = [&](unsigned index) {
    return std::ranges::count(other.gpus.ids, state_.site().gpus().all()[index].uuid) > 0;
  };
  return std::ranges::any_of(app_.shape->gpus, suits) ||
         (!other.posting.reservation && !has_cpus_and_memory());
}

void Vacancies::remove(const Application& other) {
  std::erase(gpu_holders_, &other);
  if (other.posting.reservation) return;
  cpus_.remove(other.cpu_use);
  add_to(returned_, other.charge);
  free_memory_ += total_of(other.charge);
}

bool Vacancies::has_cpus_and_memory() const {
  return free_memory_ >= needed_ && open().size() >= app_.shape->cpus;
}

bool Vacancies::has_gpus() const {
  const unsigned wanted = app_.request().gpu_count();
  return wanted == 0 ||
         open_gpus(*app_.shape, future_gpu_room(state_, gpu_holders_)).size() >= wanted;
}

CpuSet Vacancies::open() const {
  if (!app_.request().exclusive) return (cpus_.open() | reclaimable_) & permitted_;
  return permitted_ - state_.machine().whole_nodes(state_.machine().cpus() - cpus_.unoccupied());
}

std::optional<Placement> Vacancies::place() const {
  return place_in({open(), state_.memory().room(returned_)});
}

std::optional<Placement> Vacancies::place_without_reservations() const {
  return place_in({permitted_, state_.memory().room_when_empty()});
}

std::optional<Placement> Vacancies::place_in(Room room) const {
  if (app_.request().gpu_count() > 0) room.gpus = future_gpu_room(state_, gpu_holders_);
  const Placer placer(state_.machine(), state_.site(), cpus_, {});
  std::optional<Places> places = placer.place(*app_.shape, room);
  if (!places) return std::nullopt;
  return placer.complete(*app_.shape, room, std::move(*places));
}

void Vacancies::set_aside(const Placement& placement, Earmark& earmark) const {
  earmark.cpus = cpus_of(placement.places);
  if (earmark.exclusive) earmark.cpus = state_.machine().whole_nodes(earmark.cpus);
  MemoryUse needed = expected_memory(state_.site().summary(), app_.request(), placement.places);
  spread_over(placement.places, needed_ - app_.shape->memory, needed);
  earmark.memory = less(needed, returned_);
  earmark.gpus = placement.gpus;
}

}  // namespace psched::gang

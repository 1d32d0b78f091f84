#include "gang/queue/order.h"

#include <algorithm>

namespace psched::gang {
namespace {

using Class = Position::Class;

// A launch counts at once, as this long on its CPUs, so that users take turns.
constexpr double kSecondsAhead = 600;
// In seconds of the whole machine: what later arrivals may have before the oldest goes first, and
// about half of the last hour.
constexpr double kMostPassing = 24 * 3600;
constexpr double kMostShortWork = 2600;

bool is_passed_over(const State& state, const Application& app) {
  const PostedList& posted = state.posted();
  if (posted.oldest() != &app ||
      posted.passed_oldest() < kMostPassing * state.machine().cpus().size()) {
    return false;
  }
  return std::ranges::none_of(posted.lines(), [&](const auto& line) {
    return is_past_weight(*app.user, *line.second.front().user);
  });
}

Class class_of(const State& state, const Application& app) {
  if (is_passed_over(state, app)) return Class::passed_over;
  if (app.is_short && state.is_short(app) &&
      app.user->past_short_work < kMostShortWork * state.machine().cpus().size()) {
    return Class::short_work;
  }
  return state.now() - app.posting.posted >= kOverdue ? Class::overdue : Class::other;
}

double use_for_weight(const Account& user) {
  const double load = static_cast<double>(user.held[Resource::load]) / kLoadOfCpu;
  return (std::max(user.past_cpu_time, user.past_memory) + load * kSecondsAhead) / user.weight;
}

}  // namespace

Position position_of(const State& state, const Application& app) {
  return {-app.rank(), class_of(state, app), use_for_weight(*app.user), app.arrival};
}

bool is_past_weight(const Account& user, const Account& other) {
  return user.weight != other.weight && use_for_weight(user) > use_for_weight(other);
}

QueueWalk::QueueWalk(const State& state) : state_(state) {
  for (const auto& [key, line] : state.posted().lines())
    heads_.push_back({position_of(state, line.front()), key});
  std::make_heap(heads_.begin(), heads_.end());
}

// The line of the last entry, if it is still there.
const Line* QueueWalk::last_line() const {
  const PostedList::Lines& lines = state_.posted().lines();
  const auto found = last_ ? lines.find(last_->line) : lines.end();
  return found == lines.end() ? nullptr : &found->second;
}

void QueueWalk::push(const Line::Entry& entry) {
  heads_.push_back({position_of(state_, *entry.app), last_.value().line});
  std::push_heap(heads_.begin(), heads_.end());
}

const Line::Entry* QueueWalk::pop() {
  last_.reset();
  if (heads_.empty()) return nullptr;
  std::pop_heap(heads_.begin(), heads_.end());
  const Head& head = last_.emplace(heads_.back());
  heads_.pop_back();
  return &state_.posted().lines().at(head.line).at(head.position.arrival);
}

}  // namespace psched::gang

// The order of the queue: by rank, then by class, then by what the owner has used for their weight,
// then by arrival.
#pragma once

#include <compare>
#include <vector>

#include "gang/state/state.h"

namespace psched::gang {

struct Position {
  enum class Class : unsigned char { passed_over, short_work, overdue, other };

  int against_rank = 0;
  Class in_class = Class::other;
  double use = 0;
  std::uint64_t arrival = 0;

  auto operator<=>(const Position&) const = default;
};

Position position_of(const State& state, const Application& app);

// The two have different weights, and `user` has had more than those allow. Narrow jobs find room
// more easily than wide ones, so the order alone would not keep the weights.
bool is_past_weight(const Account& user, const Account& other);

// Goes through the posted list in order. The application that it last gave may be launched
// meanwhile; its owner's next then takes its new position.
class QueueWalk {
 public:
  explicit QueueWalk(const State& state);

  // Passes over those that `wanted` turns down, as Line::find_after() does. It must go on turning
  // those down.
  const Application* next(const auto& wanted) {
    for (;;) {
      if (const Line* line = last_line()) {
        if (const Line::Entry* found = line->find_after(last_.value().position.arrival, wanted))
          push(*found);
      }
      const Line::Entry* entry = pop();
      if (entry == nullptr) return nullptr;
      if (wanted(*entry)) return entry->app;
    }
  }

 private:
  struct Head {
    Position position;
    PostedList::Lines::key_type line;

    bool operator<(const Head& other) const { return other.position < position; }
  };

  const Line* last_line() const;
  void push(const Line::Entry& entry);
  const Line::Entry* pop();

  const State& state_;
  std::vector<Head> heads_;  // A heap.
  std::optional<Head> last_;
};

}  // namespace psched::gang

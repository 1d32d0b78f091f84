// How much memory is kept for an application that gave no -m. It is charged what others of its kind
// have peaked at. Past that it is growing, until it settles at a size of its own.
#pragma once

#include <optional>

#include "gang/state/state.h"

namespace psched::gang {

// What the applications that are most like this one have come to.
struct LearnedSize : Size {
  ChargeSource source{};
  // They are of its array, or had its program and its first argument. With only the program in
  // common they may be quite unlike it, so it does not wait for their size.
  bool is_alike = false;
};
std::optional<LearnedSize> learned_size(const Application& app);
// The same for one that is growing, unless it has passed that size or the others are growing too.
std::optional<LearnedSize> size_ahead_of(const Application& app);

// Before its launch: the memory that has to be free for it, and how it then begins. A prediction
// never keeps it waiting for memory that is not going to come free.
Charge memory_needed(const State& state, const Application& app);
Amounts demand_of(const State& state, const Application& app);
Footprint first_footprint(const State& state, const Application& app);

// Of a posted or a launched application.
Charge charge_of(const State& state, const Application& app);

// After a measurement of its memory; after one of its time in slices; and before it leaves.
void follow_size(State& state, const Application& app);
void follow_time(State& state, const Application& app);
// Counts one of unknown size as growing, once, unless it has run well past `after`.
void expect_growth(State& state, const Application& app, Duration after);
void note_last_size(State& state, const Application& app);

// Charges a growing application the size that lies ahead of it, if that is known and there is room.
void grant_size_ahead(State& state, const Application& app);

}  // namespace psched::gang

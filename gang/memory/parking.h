// Freezing an application frees only its CPUs. Parking it frees its memory too: it goes to swap if
// there is room, or else into a checkpoint. That breaks deadlocks, and lets a higher priority or a
// short application start on a machine whose memory is full.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "gang/state/state.h"

namespace psched::gang {

// What is left of the swap beside those that are parked there.
Bytes swap_room(const State& state);
Parked way_to_park(const State& state, const Application& app, Bytes swap_room);
void park(State& state, const Application& app, Parked how, const Pool* short_pool);
// Tells its owner why it has been stopped or parked.
void tell_of_memory(State& state, const Application& app);

// Brings back from swap those that fit, in the order of the queue.
void unpark_what_fits(State& state);

class Parking {
 public:
  // After admission. Parks just enough for the application that has the first earmark, and none if
  // all that may go would not do. Returns whether it has parked any.
  bool make_room(State& state);
  // Parks an application that was taken for short and is not, so that those who went to swap for
  // it return.
  void call_in_loans(State& state);
  std::optional<Time> next_review() const { return next_review_; }

 private:
  bool make_room_for(State& state, const Application& claimant, Bytes swap);
  bool may_go_for(const State& state, const Application& victim, const Application& claimant,
                  bool claimant_is_brief);

  std::map<Apid, std::vector<Apid>> lenders_;  // By the short application that they made way for.
  std::optional<Time> next_review_;
};

}  // namespace psched::gang

// Works out each user's claim against the others, which their gangs' turns and weights then follow.
// It is the product of three things:
//
// - their weight;
// - a bounded factor for their past use, against that of the others who want the machine now;
// - while users of different weights compete, a correction. Turns alone favour whoever has the
//   wider gangs, so it grows for as long as a user gets less CPU time than the first two make due,
//   and shrinks while they get more.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "gang/api/timetable.h"
#include "gang/state/state.h"

namespace psched::gang {

class Shares {
 public:
  struct User {
    double past_use_factor = 1;
    double due = 0;  // Of the machine, from 0 to 1.

    double load = 0;       // The CPUs that their applications could keep busy.
    double priority = 0;   // The largest factor that any of those has for it.
    bool is_held = false;  // To that part of the CPU time, by the next.
    double log_correction = 0;
    std::optional<double> charged;  // By the last correction.
  };

  // The CPUs that each user's processes outside psched want, where those take turns.
  void set_outside_load(std::map<UserId, double> load) { outside_load_ = std::move(load); }

  const std::map<UserId, double>& outside_load() const { return outside_load_; }

  // It corrects nothing until the rotations of `timetable` have had time to show what they give.
  void review(State& state, const Timetable& timetable);
  std::optional<Time> next_review() const { return next_review_; }

  // Those who want the machine, as of the last review.
  const std::map<UserId, User>& users() const { return users_; }

 private:
  void survey(const State& state);
  void weigh_past_use(const State& state);
  void correct(const State& state);

  std::map<UserId, User> users_;
  std::map<UserId, double> outside_load_;
  std::optional<Time> last_review_;
  std::optional<Time> next_review_;
  std::size_t gangs_ = 0;
  Time steady_since_;  // When their number last changed.
};

}  // namespace psched::gang

// Each user's weight, and the CPU time that they have used.
#pragma once

#include <map>
#include <optional>

#include "config/units.h"

namespace psched::gang {

struct UserAccount {
  double weight = 1;
  // In CPU seconds. The first fades by the half-life, and the second never does.
  double past = 0;
  double charged = 0;
};

class ShareLedger {
 public:
  const std::map<UserId, UserAccount>& users() const { return users_; }
  const UserAccount& of(UserId uid) const;
  // Whether the site has given any weight, and so wants the CPU time divided exactly.
  bool weighted() const { return weighted_; }

  void set_weighted(bool weighted) { weighted_ = weighted; }
  void set_weight(UserId uid, double weight) { users_[uid].weight = weight; }
  void charge(UserId uid, double cpu_seconds);
  void remember(UserId uid, double cpu_seconds) { users_[uid].past += cpu_seconds; }
  // Brings the past use up to `now`. The first call only starts the clock.
  void fade(Time now, Duration half_life);

 private:
  std::map<UserId, UserAccount> users_;
  bool weighted_ = false;
  std::optional<Time> faded_until_;
};

// The part of some use that still counts after `age`.
double left_after(Duration age, Duration half_life);

}  // namespace psched::gang

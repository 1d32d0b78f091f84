#include "gang/state/share_ledger.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace psched::gang {

double left_after(Duration age, Duration half_life) {
  if (half_life == Duration::zero()) return 0;
  return std::exp2(-std::max(0.0, to_seconds(age)) / to_seconds(half_life));
}

const UserAccount& ShareLedger::of(UserId uid) const {
  static constexpr UserAccount kNewUser;
  const auto found = users_.find(uid);
  return found == users_.end() ? kNewUser : found->second;
}

void ShareLedger::charge(UserId uid, double cpu_seconds) {
  UserAccount& account = users_[uid];
  account.past += cpu_seconds;
  account.charged += cpu_seconds;
}

void ShareLedger::fade(Time now, Duration half_life) {
  const double left = left_after(now - std::exchange(faded_until_, now).value_or(now), half_life);
  for (auto& [uid, account] : users_) account.past *= left;
}

}  // namespace psched::gang

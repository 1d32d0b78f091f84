#include "gang/state/sweep.h"

#include <algorithm>

namespace psched::gang {
namespace {

constexpr Duration kLongestPause = std::chrono::seconds(2);
// As loads on each CPU. Up to the first, all its members start at once, as they would without
// psched. The second leaves one waiting for each that ends, so that no CPU idles.
constexpr double kFloodingLoad = 16;
constexpr double kUsableLoad = 2;
// However little its members have used so far, only so many more are launched on trust.
constexpr double kLeastExpectedLoad = 1.0 / 8;
// It bounds the search, whatever is posted.
constexpr std::size_t kMostRecent = 64;

}  // namespace

bool Sweep::full() const { return floods_ && launched() > 0 && load_with(1) > kUsableLoad * cpus_; }

// Those that have not been measured are expected to be like those that have.
double Sweep::load_with(unsigned more) const {
  const double each =
      measured_ == 0 ? width_ : std::max(load_ / measured_, width_ * kLeastExpectedLoad);
  return load_ + each * (unmeasured_ + more);
}

void Sweep::replace(SweepPart& part, const SweepPart& by) {
  time_ += std::max(by.time - part.time, Duration::zero());
  count(part, -1);
  count(part = by, 1);
  floods_ |= by.kind == SweepPart::Kind::posted && load_with(posted_) > kFloodingLoad * cpus_;
}

void Sweep::count(const SweepPart& part, int sign) {
  using Kind = SweepPart::Kind;
  if (part.kind == Kind::posted) posted_ += sign;
  if (part.kind == Kind::unmeasured) unmeasured_ += sign;
  if (part.kind == Kind::measured) measured_ += sign;
  load_ = measured_ == 0 ? 0 : load_ + sign * part.load;
}

std::shared_ptr<Sweep> SweepFinder::join(const Posting& posting, unsigned width, unsigned cpus) {
  std::erase_if(recent_, [&](const Recent& each) {
    return each.sweep.expired() || posting.posted - each.last_posted > kLongestPause;
  });
  const auto same = std::ranges::find_if(recent_, [&](const Recent& each) {
    return each.uid == posting.uid && each.program == posting.program &&
           each.parts == posting.request.parts && each.parents == posting.parents.size();
  });
  if (same != recent_.end()) {
    same->last_posted = posting.posted;
    return same->sweep.lock();
  }
  if (recent_.size() == kMostRecent) {
    recent_.erase(std::ranges::min_element(recent_, {}, &Recent::last_posted));
  }
  auto sweep = std::make_shared<Sweep>(width, cpus);
  recent_.push_back({posting.uid, posting.program, posting.request.parts, posting.parents.size(),
                     posting.posted, sweep});
  return sweep;
}

}  // namespace psched::gang

#include "psched/launch/mpi/resizer.h"

#include <algorithm>

namespace psched::launch {

Resizer::Actions Resizer::want(unsigned width) {
  wanted_ = std::clamp(width, 1U, most_);
  return phase_ == Phase::steady ? proceed() : Actions{};
}

Resizer::Actions Resizer::receive(const AdaptMessage& message) {
  switch (message.kind) {
    case kAdaptReady:
      ready_ = message;
      return proceed();
    case kAdaptAsleep:
      // The program goes on working until the new PEs are ready to join.
      if (phase_ != Phase::spawning || --awaited_ > 0) return {};
      phase_ = Phase::changing;
      return message_to(kAdaptResize, {0, 1});
    case kAdaptBegun:
      return message_to(kAdaptJoin, {width_, next_});
    case kAdaptDone:
      width_ = next_;
      return proceed();
    case kAdaptFinished:
      phase_ = Phase::finished;
      return message_to(kAdaptQuit, {width_, most_});
    default:
      return {};
  }
}

Resizer::Actions Resizer::proceed() {
  next_ = wanted_;
  if (next_ == width_) {
    phase_ = Phase::steady;
    return {.settled_at = width_};
  }
  if (spawns_ && next_ > width_) {
    phase_ = Phase::spawning;
    awaited_ = next_ - width_;
    return {.to_start = {width_, next_}};
  }
  phase_ = Phase::changing;
  return message_to(kAdaptResize, {0, 1});
}

Resizer::Actions Resizer::message_to(AdaptKind kind, Pes recipients) const {
  Actions actions{.recipients = recipients, .message = ready_};
  actions.message.kind = kind;
  actions.message.old_size = static_cast<int>(width_);
  actions.message.new_size = static_cast<int>(next_);
  return actions;
}

}  // namespace psched::launch

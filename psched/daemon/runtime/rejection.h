#pragma once

#include "config/error.h"
#include "psched/protocol/messages.h"

namespace psched::daemon {

// An Error that tells the client which kind it is. Any other counts as `refused`.
class Rejection : public Error {
 public:
  template <class... Args>
  Rejection(protocol::Cause cause, fmt::format_string<Args...> text, Args&&... args)
      : Error(text, std::forward<Args>(args)...), cause_(cause) {}
  protocol::Cause cause() const { return cause_; }

 private:
  protocol::Cause cause_;
};

}  // namespace psched::daemon

#pragma once

namespace psched::daemon {

// The base of each abstract class that a unit test replaces: it is never copied, and may be deleted
// through that class.
class Interface {
 public:
  Interface() = default;
  Interface(const Interface&) = delete;
  Interface& operator=(const Interface&) = delete;
  virtual ~Interface() = default;
};

}  // namespace psched::daemon

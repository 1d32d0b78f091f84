// Shares out the daemon's open files beforehand. A client is then refused up front, and the
// daemon does not run out halfway through a launch, or when it needs a new guardian.
#pragma once

#include <cstddef>
#include <map>
#include <memory>

#include "config/units.h"

namespace psched::daemon {

// Raises the limit on open files as far as we may, and returns it.
std::size_t raise_descriptor_limit();

class DescriptorBudget {
 public:
  // Gives the descriptors back when its last copy is destroyed, which may be after the budget is.
  using Lease = std::shared_ptr<void>;

  explicit DescriptorBudget(std::size_t limit);

  // Both throw a Rejection if there is no room. No one user can take it all.
  Lease for_connection(UserId uid);
  // `roots` is 1, or the number of a Slurm step's tasks.
  Lease for_application(UserId uid, std::size_t roots);
  // The same after a restart, leaving room for the apruns that have yet to connect again.
  Lease for_adopted(UserId uid, std::size_t roots);

 private:
  struct Use {
    std::size_t total = 0;
    std::map<UserId, std::size_t> by_user;
  };

  Lease take(UserId uid, std::size_t count, std::size_t kept_free);

  std::size_t available_;
  std::shared_ptr<Use> use_ = std::make_shared<Use>();
};

}  // namespace psched::daemon

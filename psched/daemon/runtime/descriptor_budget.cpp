#include "psched/daemon/runtime/descriptor_budget.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>

#include "psched/daemon/runtime/rejection.h"

namespace psched::daemon {
namespace {

// The daemon keeps some 25 open, and each of its threads opens a few at a time.
constexpr std::size_t kOwnDescriptors = 40;
// aprun's pidfd and the freezer's two files. Each root has a pidfd too.
constexpr std::size_t kPerApplication = 3;
// So that an administrator can always connect.
constexpr std::size_t kKeptForAdministrators = 2;

}  // namespace

std::size_t raise_descriptor_limit() {
  constexpr rlim_t kKernelDefaultMost = 1 << 20;
  rlimit limit{kKernelDefaultMost, kKernelDefaultMost};
  if (setrlimit(RLIMIT_NOFILE, &limit) != 0 && getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
  }
  return limit.rlim_cur;
}

DescriptorBudget::DescriptorBudget(std::size_t limit)
    : available_(std::max(limit - std::min(limit, kOwnDescriptors), kKeptForAdministrators)) {}

DescriptorBudget::Lease DescriptorBudget::for_connection(UserId uid) {
  return take(uid, 1, uid == 0 || uid == geteuid() ? 0 : kKeptForAdministrators);
}

DescriptorBudget::Lease DescriptorBudget::for_application(UserId uid, std::size_t roots) {
  return take(uid, kPerApplication + roots, kKeptForAdministrators);
}

DescriptorBudget::Lease DescriptorBudget::for_adopted(UserId uid, std::size_t roots) {
  return take(uid, kPerApplication + roots, kKeptForAdministrators + available_ / 5);
}

DescriptorBudget::Lease DescriptorBudget::take(UserId uid, std::size_t count,
                                               std::size_t kept_free) {
  const std::size_t for_other_users = kept_free > 0 ? use_->by_user[uid] / 8 : 0;
  if (use_->total + count + kept_free + for_other_users > available_) {
    throw Rejection(protocol::Cause::busy,
                    "the daemon is short of descriptors, with {} in use for clients and "
                    "applications; try again later, or have its limit on open files raised",
                    use_->total);
  }
  use_->total += count;
  use_->by_user[uid] += count;
  return {nullptr, [use = use_, uid, count](void* /*nothing*/) {
            use->total -= count;
            use->by_user[uid] -= count;
          }};
}

}  // namespace psched::daemon

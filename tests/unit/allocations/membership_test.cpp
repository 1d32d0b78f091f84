#include "psched/allocations/membership.h"

#include <gmock/gmock.h>

#include "config/error.h"

namespace psched::allocations {
namespace {

TEST(Membership, AJobSpansHostsOnlyIfRootSaidSo) {
  const auto spanning = [](const std::optional<pbsif::Step>& step) {
    const pbsif::AllocationTable::value_type row{"7", {.sessions = {{.id = 10, .step = step}}}};
    return check_step({&row, row.second.sessions.data()}, 4001, {"7.0", 0}, 2);
  };
  EXPECT_EQ(spanning(pbsif::Step{"7.0", 2, true}), 7U);
  EXPECT_EQ(spanning(pbsif::Step{"7.0", 2, false}), std::nullopt);
  EXPECT_THROW(spanning(std::nullopt), Error);
}

}  // namespace
}  // namespace psched::allocations

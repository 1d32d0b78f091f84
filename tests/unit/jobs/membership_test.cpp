#include "psched/jobs/membership.h"

#include <gmock/gmock.h>

namespace psched::jobs {
namespace {

TEST(Membership, AJobSpansHostsOnlyIfRootSaidSo) {
  const auto spanning = [](const std::optional<pbsif::Step>& step,
                           std::optional<std::uint64_t> claimed) {
    const pbsif::JobTable::value_type row{"7", {.sessions = {{.id = 10, .step = step}}}};
    return check_step({&row, row.second.sessions.data()}, 4001, {"7.0", 0, claimed}, 2);
  };
  EXPECT_EQ(spanning(pbsif::Step{"7.0", 2, true}, 1), 7U);
  EXPECT_EQ(spanning(pbsif::Step{"7.0", 2, true}, std::nullopt), 7U);
  EXPECT_EQ(spanning(pbsif::Step{"7.0", 2, false}, 7), std::nullopt);
  EXPECT_EQ(spanning(std::nullopt, 7), std::nullopt);
}

}  // namespace
}  // namespace psched::jobs

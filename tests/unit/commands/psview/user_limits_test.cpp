#include "psched/commands/psview/user_limits.h"

#include <gmock/gmock.h>

#include "machines.h"

namespace psched::commands {
namespace {

using testing::HasSubstr;

TEST(UserLimits, NameTheirSourcesAndThePastUse) {
  protocol::UserLimits limits{"/etc/l",
                              {{"weight", "2", "the user", "", "/etc/l, line 3"},
                               {"group_cpus", "32", "group \033", "8", "/etc/l, line 2"}},
                              {7, "ann", 2, 5400, 0.75, 0.4},
                              48h};
  EXPECT_EQ(user_limits_text(limits), R"(Limits of ann (uid 7)
Limit       Value  In use  For         From
weight      2              the user    /etc/l, line 3
group_cpus  32     8       group \x1b  /etc/l, line 2

ann is due 40% of the machine, among those who want it now.
Past use is 1h30m of CPU time, and halves every 2d; with it, the weight of 2 counts as 1.5.
)");
  EXPECT_THAT(user_limits_json(limits),
              HasSubstr(R"("in_use":"8","source":"/etc/l, line 2"}],"weight":2.0,"share":0.4,)"
                        R"("past_use_s":5400.0,"past_use_factor":0.75,"half_life_s":172800.0})"));
  limits = {.share = {.user = "bob"}};
  for (const char* part : {"no limits file", "bob wants no CPUs", "is not remembered"}) {
    EXPECT_THAT(user_limits_text(limits), HasSubstr(part));
  }
}

}  // namespace
}  // namespace psched::commands

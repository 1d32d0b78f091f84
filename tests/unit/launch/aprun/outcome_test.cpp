#include "psched/launch/aprun/outcome.h"

#include <gmock/gmock.h>
#include <sys/wait.h>

namespace psched::launch {
namespace {

using testing::HasSubstr;

TEST(Outcome, TheStatusIsTheLargestAndTheFourLargestAreListed) {
  Outcome outcome;
  for (const int code : {5, 1, 2, 3, 4}) outcome.failed({.value = W_EXITCODE(code, 0)}, {});
  EXPECT_EQ(outcome.ending(), "exit 5");
  outcome.failed({.value = SIGKILL}, {});
  EXPECT_EQ(outcome.status(), 137);
  EXPECT_EQ(outcome.ending(), "signal 9");
  EXPECT_EQ(outcome.summary(Apid{7}),
            "Application 7 exit codes: 2, 3, 4, 5\nApplication 7 exit signals: Killed\n");
}

TEST(Outcome, AnAbortWith256IsNoSuccess) {
  Outcome outcome;
  outcome.aborted({.value = 256});
  EXPECT_EQ(outcome.status(), 1);
}

TEST(Outcome, ABreachNamesItsLimit) {
  const protocol::ProcessLimits limits{.cpu_time = {{2, "pmppt=2"}},
                                       .file_size = {{1, "mppfile=1"}},
                                       .virtual_memory = {{UINT64_MAX, "lifted"}}};
  const auto told = [&](int status, int seconds) {
    return Outcome().failed({.value = status, .cpu_time = std::chrono::seconds(seconds)}, limits);
  };
  EXPECT_THAT(told(SIGXCPU, 2), HasSubstr("pmppt=2"));
  EXPECT_THAT(told(SIGKILL, 3), HasSubstr("pmppt=2"));
  EXPECT_THAT(told(W_EXITCODE(128 + SIGXFSZ, 0), 0), HasSubstr("mppfile=1"));
  EXPECT_EQ(told(SIGKILL, 1), "PE 0 was killed by signal 9 (Killed)");
  EXPECT_THAT(told(SIGSEGV, 0), testing::Not(HasSubstr("lifted")));
}

}  // namespace
}  // namespace psched::launch

#include "config/signal_names.h"

#include <gmock/gmock.h>

#include <csignal>

namespace psched {
namespace {

TEST(Signals, AreSpeltAsForKill) {
  for (const char* text : {"9", "KILL", "sigkill"}) EXPECT_EQ(signal_named(text), SIGKILL);
  EXPECT_EQ(signal_named("RTMIN+2"), SIGRTMIN + 2);
  for (const char* text : {"", "SIG", "65", "-1", "KIL"}) EXPECT_FALSE(signal_named(text)) << text;
}

TEST(Signals, AreNamedAsTheKernelNumbersThem) {
  EXPECT_EQ(signal_name(SIGHUP), "SIGHUP");
  EXPECT_EQ(signal_name(SIGCHLD), "SIGCHLD");
  EXPECT_EQ(signal_name(SIGWINCH), "SIGWINCH");
  EXPECT_EQ(signal_name(0), "signal 0");
  EXPECT_EQ(signal_name(40), "signal 40");
}

}  // namespace
}  // namespace psched

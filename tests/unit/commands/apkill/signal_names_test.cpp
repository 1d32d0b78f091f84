#include "psched/commands/apkill/signal_names.h"

#include <gmock/gmock.h>

#include <csignal>

namespace psched::commands {
namespace {

TEST(Signals, AreSpeltAsForKill) {
  for (const char* text : {"9", "KILL", "sigkill"}) EXPECT_EQ(signal_named(text), SIGKILL);
  EXPECT_EQ(signal_named("RTMIN+2"), SIGRTMIN + 2);
  for (const char* text : {"", "SIG", "65", "-1", "KIL"}) EXPECT_FALSE(signal_named(text)) << text;
}

}  // namespace
}  // namespace psched::commands

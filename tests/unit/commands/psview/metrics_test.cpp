#include "psched/commands/psview/metrics.h"

#include <gmock/gmock.h>

#include "machines.h"

namespace psched::commands {
namespace {

using testing::HasSubstr;

TEST(Metrics, CountsAndEscapes) {
  gang::Snapshot snapshot = busy_machine(8);
  snapshot.launched[0].user = "a\"b\\";
  snapshot.counters.switches = 12;
  const std::string text = metrics_text(snapshot);
  for (const char* line : {"psched_up 1", R"(psched_applications{state="posted"} 5)",
                           R"(psched_applications{state="suspended"} 0)",
                           R"(psched_user_placed_cpus{user="a\"b\\"} 256)",
                           R"(psched_node_memory_bytes{nid="7"} 17179869184)",
                           "# TYPE psched_switches_total counter", "psched_switches_total 12"}) {
    EXPECT_THAT(text, HasSubstr(fmt::format("\n{}\n", line)));
  }
}

}  // namespace
}  // namespace psched::commands

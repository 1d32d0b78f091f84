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

TEST(Metrics, HaveSeriesForEachUser) {
  const std::string text = metrics_text(shared_machine());
  for (const char* line :
       {R"(cpu_seconds_total{user="ann"} 12.5)", R"(outside_cpu_seconds_total{user="bob"} 3)",
        R"(weight{user="ann"} 2)", R"(share_ratio{user="bob"} 0.25)",
        R"(past_use_seconds{user="ann"} 5400)", R"(applications{user="bob",state="posted"} 1)",
        R"(applications{user="bob",state="running"} 0)",
        R"(resident_bytes{user="ann"} 314572800)"}) {
    EXPECT_THAT(text, HasSubstr(fmt::format("\npsched_user_{}\n", line)));
  }
}

}  // namespace
}  // namespace psched::commands

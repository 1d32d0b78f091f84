#include "psched/commands/psview/timeline.h"

#include <gmock/gmock.h>

#include "local_zone.h"
#include "machines.h"
#include "psched/commands/psview/trace_json.h"

namespace psched::commands {
namespace {

using testing::HasSubstr;
using testing::Not;

// It runs on CPUs 0 and 1 for a second, moves for half a second, and runs on 4 and 5.
protocol::Trace one_move() {
  using protocol::SpanKind;
  return {.now = kNow + 2s,
          .spans = {{SpanKind::slice, Apid{1}, {0, 1}, kNow, kNow + 1s, 80us},
                    {SpanKind::move, Apid{1}, {4, 5}, kNow + 1s, kNow + 1500ms},
                    {SpanKind::slice, Apid{1}, {4, 5}, kNow + 1500ms, kNow + 2s}},
          .commands = {{Apid{1}, "<a&b>"}}};
}

TEST(Timeline, DrawsSlicesToScaleAndAMoveAsAnArrow) {
  const std::string svg = timeline_svg(one_move(), machine_of(2, 4).nodes);
  EXPECT_THAT(svg, HasSubstr("1 application, 2 slices and 1 move"));
  EXPECT_THAT(svg, HasSubstr(R"(<rect x="116.00" y="40.00" width="380.00" height="60.00")"));
  EXPECT_THAT(svg, HasSubstr(R"(<rect x="686.00" y="165.00" width="190.00" height="60.00")"));
  EXPECT_THAT(svg, HasSubstr(R"(<path d="M496.0 70.0L686.0 195.0")"));
  EXPECT_THAT(svg, HasSubstr("1 &#60;a&#38;b&#62;"));
  EXPECT_THAT(svg, Not(HasSubstr("<a&")));
}

TEST(Timeline, BeginsNoEarlierThanAsked) {
  const protocol::Trace trace = last_of(one_move(), 750ms);
  ASSERT_EQ(trace.spans.size(), 2);
  EXPECT_EQ(trace.spans[0].start, kNow + 1250ms);
  EXPECT_EQ(trace.spans[1].start, kNow + 1500ms);
}

TEST(Timeline, SaysSoIfNothingRan) {
  EXPECT_THAT(timeline_svg({}, machine_of(1, 2).nodes), HasSubstr("No application ran"));
}

// Short slices on every other CPU of a part of 10,240, so that no two rows can be joined.
protocol::Trace crowded() {
  std::vector<CpuSet> parts(20);
  for (Cpu cpu = 0; cpu < 10240; cpu += 2) parts[cpu / 512].insert(cpu);
  protocol::Trace trace{.now = kNow + 20s};
  for (unsigned at = 0; at < 20'000; ++at) {
    trace.spans.push_back({at % 7 == 0 ? protocol::SpanKind::move : protocol::SpanKind::slice,
                           Apid{at % 301}, parts[at % 20], kNow + at * 1ms,
                           kNow + (at + 20) * 1ms});
  }
  return trace;
}

TEST(Timeline, StaysSmallOnALargeBusyMachine) {
  const std::string svg = timeline_svg(crowded(), machine_of(160, 64).nodes);
  EXPECT_LT(svg.size(), 10 * kMiB);
  EXPECT_THAT(svg.substr(0, 1000), HasSubstr("301 applications, 17142 slices and 2858 moves; for"));
  EXPECT_TRUE(svg.find(R"(fill="#4477aa" shape-rendering="crispEdges" d="M)") != std::string::npos);
}

TEST(Trace, KeepsOnlyTheApplicationsTracksOnALargeBusyMachine) {
  const std::string json = trace_json(crowded(), machine_of(160, 64).nodes);
  EXPECT_LT(json.size(), 64 * kMiB);
  EXPECT_THAT(json.substr(0, 1000), HasSubstr("shorten --last"));
}

TEST(Trace, AMoveIsOnlyOnItsApplicationsTrack) {
  const std::string json = trace_json(one_move(), machine_of(2, 4).nodes);
  EXPECT_THAT(json, HasSubstr(R"("cat":"slice","pid":2,"tid":1,"ts":0,"dur":1000000,)"
                              R"("args":{"apid":1,"cpus":"0-1","switch_us":80})"));
  EXPECT_THAT(json, HasSubstr(R"("cat":"move","pid":1,)"));
  EXPECT_EQ(json.find(R"("cat":"move")"), json.rfind(R"("cat":"move")"));
}

using ClockTimeline = InCentralEurope;

TEST_F(ClockTimeline, HasLocalTimesTheDateAndUsers) {
  protocol::Trace trace = one_move();
  trace.now_on_wall = kWallNow + 250ms;
  trace.commands[Apid{1}] = "a-very-long-name-for-a-program";
  trace.users[Apid{1}] = "<ann";
  const std::string svg = timeline_svg(trace, machine_of(2, 4).nodes);
  EXPECT_THAT(svg, testing::ContainsRegex(R"(<text x="211.0"[^>]*>10:46:19.5<)"));
  for (const char* part :
       {">2007-05-02 CEST<", "a-program (&#60;ann): slice", "~ (&#60;ann)</text>"}) {
    EXPECT_THAT(svg, HasSubstr(part));
  }
  const std::string json = trace_json(trace, machine_of(2, 4).nodes);
  EXPECT_THAT(json, HasSubstr(R"("cpus":"0-1","user":"<ann")"));
  EXPECT_THAT(json, HasSubstr("(apid 1) of <ann"));
}

}  // namespace
}  // namespace psched::commands

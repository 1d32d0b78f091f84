// History, timeline and metrics.
#include <gmock/gmock.h>

#include "machines.h"
#include "psched/commands/history.h"
#include "psched/commands/json_views.h"
#include "psched/commands/metrics.h"
#include "psched/commands/timeline.h"

namespace psched::commands {
namespace {

using testing::HasSubstr;
using testing::Not;

protocol::Account finished(const std::string& command) {
  return {.apid = Apid{7},
          .user = "ann",
          .command = command,
          .pes = 5,
          .nodes = {0, 2},
          .cpus = {0, 1, 2, 3, 8},
          .posted = kWallNow,
          .started = kWallNow + 1500ms,
          .ended = kWallNow + 1h,
          .in_slices = 90s,
          .cpu_time = 250ms,
          .peak_memory = 4096,
          .migrations = 1,
          .status = 0,
          .ending = "exit 0"};
}

std::string written(const auto& writer, const std::vector<protocol::Account>& accounts) {
  std::string text;
  writer([&](const TakeAccount& take) { std::ranges::for_each(accounts, take); },
         [&](std::string_view more) { text += more; });
  return text;
}

TEST(History, EachRecordIsWrittenBeforeTheNextIsRead) {
  for (const auto writer : {write_history_table, write_history_csv, write_history_json}) {
    std::string text;
    std::string before_second;
    writer(
        [&](const TakeAccount& take) {
          take(finished("first"));
          before_second = text;
          take(finished("second"));
        },
        [&](std::string_view more) { text += more; });
    EXPECT_THAT(before_second, HasSubstr("first"));
    EXPECT_THAT(text, HasSubstr("second"));
  }
}

TEST(History, ALateWideCellWidensEveryLineOfTheTable) {
  const std::string text = written(write_history_table, {finished("a"), finished("a-long-name")});
  EXPECT_THAT(text, HasSubstr("Command      Ending\n"));
  EXPECT_THAT(text, HasSubstr("a            exit 0\n"));
}

TEST(History, MayBeEmpty) {
  EXPECT_EQ(written(write_history_table, {}), "No finished applications\n");
  EXPECT_EQ(written(write_history_json, {}), "{\"schema\":1,\"history\":[]}\n");
}

TEST(History, CsvAndJsonHaveTheSameColumns) {
  EXPECT_EQ(written(write_history_csv, {finished("a.out")}),
            "apid,user,job,command,pes,nodes,cpus,posted,started,ended,time_limit_s,in_slices_s,"
            "cpu_time_s,peak_memory_bytes,migrations,status,ending\n"
            R"(7,ann,,a.out,5,"0,2","0-3,8",2007-05-02T08:46:21.000Z,2007-05-02T08:46:22.500Z,)"
            "2007-05-02T09:46:21.000Z,,90.000000,0.250000,4096,1,0,exit 0\n");
  EXPECT_EQ(written(write_history_json, {finished("a.out")}),
            R"({"schema":1,"history":[{"apid":7,"user":"ann","job":"","command":"a.out","pes":5,)"
            R"("nodes":[0,2],"cpus":[0,1,2,3,8],"posted":"2007-05-02T08:46:21.000Z",)"
            R"("started":"2007-05-02T08:46:22.500Z","ended":"2007-05-02T09:46:21.000Z",)"
            R"("time_limit_s":null,"in_slices_s":90.0,"cpu_time_s":0.25,"peak_memory_bytes":4096,)"
            R"("migrations":1,"status":0,"ending":"exit 0"}]})"
            "\n");
}

TEST(History, NoCellIsAFormula) {
  for (const auto& [command, cell] :
       std::vector<std::pair<std::string, std::string>>{{"=1+1", "'=1+1"},
                                                        {"+1", "'+1"},
                                                        {"-1", "'-1"},
                                                        {"@SUM(A1)", "'@SUM(A1)"},
                                                        {"  =1", "  '=1"},
                                                        {"\t=1", "\\x09=1"},
                                                        {"a\r\n=1", "a\\x0d\\x0a=1"},
                                                        {"a;=1", "\"a;'=1\""},
                                                        {"a\",=1", "\"a\"\",=1\""},
                                                        {"g++", "g++"}}) {
    EXPECT_THAT(written(write_history_csv, {finished(command)}), HasSubstr(",," + cell + ",5,"));
  }
}

TEST(History, OneThatNeverStartedOnlyWaited) {
  protocol::Account account = finished("\033[2J");
  account.started.reset();
  EXPECT_THAT(written(write_history_table, {account}),
              testing::ContainsRegex(R"(1h00m +0\.0s .*\\x1b\[2J)"));
  EXPECT_THAT(written(write_history_json, {account}), HasSubstr(R"("started":null)"));
}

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

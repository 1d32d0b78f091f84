#include "psched/commands/psview/usage.h"

#include <gmock/gmock.h>

#include "error_of.h"
#include "local_zone.h"
#include "machines.h"
#include "psched/commands/psview/usage_page.h"
#include "psched/commands/psview/usage_text.h"

namespace psched::commands {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

using Usage = InCentralEurope;

UsageData two_days(const std::string& second_user = "bob") {
  UsageData data{.span = {.earliest = kWallNow - 24h, .now = kWallNow}, .everyones_seconds = 14400};
  data.periods = cut_into_periods(data.span, Period::day);
  data.rows = {{0, "ann", "staff", 2, 2, 3600, 7200, 0, 30, 20, 3, kGiB},
               {1, "ann", "staff", 2, 1, 7197, 7200, 0, 90, 90, 3, kMiB},
               {1, second_user, "staff", 0, 0, 3, 0, 3600}};
  return data;
}

TEST_F(Usage, DimensionsAreNamedWithCommas) {
  EXPECT_THAT(parse_breakdown("group, Week,user").names(), ElementsAre("week", "user", "group"));
  EXPECT_THAT(error_of([] { parse_breakdown("year"); }), HasSubstr("'year' is none of user"));
  EXPECT_THAT(error_of([] { parse_breakdown("day,month"); }), HasSubstr("choose one"));
  EXPECT_THAT(error_of([] { parse_breakdown(""); }), HasSubstr("name user"));
}

TEST_F(Usage, PeriodsFollowTheLocalCalendar) {
  const UsageSpan span{.earliest = kWallNow - 39 * 24h, .now = kWallNow};
  const Periods days = cut_into_periods(span, Period::day);
  EXPECT_EQ(days.names.at(1), "2007-03-25");
  EXPECT_EQ(days.edges.at(2) - days.edges.at(1), 23h);
  EXPECT_GT(days.edges.back(), kWallNow);
  const Periods weeks = cut_into_periods(span, Period::week);
  EXPECT_EQ(weeks.names.front(), "2007-03-19");
  EXPECT_EQ(iso_time(weeks.edges.at(1)), "2007-03-25T22:00:00.000Z");
  EXPECT_THAT(cut_into_periods(span, Period::month).names,
              ElementsAre("2007-03", "2007-04", "2007-05"));
  EXPECT_EQ(span.fitting_period(), Period::day);
}

TEST_F(Usage, PeriodsKeepWithinWhatWasAskedAndRecorded) {
  UsageSpan span{kWallNow - 9000 * 24h, kWallNow - 24h, kWallNow - 48h, kWallNow};
  const Periods days = cut_into_periods(span, Period::day);
  EXPECT_THAT(days.names, ElementsAre("2007-04-30", "2007-05-01"));
  EXPECT_THAT(days.edges, ElementsAre(span.since, testing::_, span.until));
  span.earliest = span.since;
  EXPECT_THAT(error_of([&] { cut_into_periods(span, Period::day); }), HasSubstr("longer periods"));
  EXPECT_EQ(cut_into_periods({.since = kWallNow + 99h, .now = kWallNow}, Period::day).names.size(),
            1);
}

TEST_F(Usage, TheTableShowsAFewSecondsAndATotal) {
  EXPECT_EQ(
      usage_table(two_days(), {.user = true}),
      "Use from 2007-05-01 10:46 to 2007-05-02 10:46; Used, Reserved and Outside are CPU hours\n"
      "User   Apps    Used  Reserved  Outside   Share  Mean wait  Longest  Slowdown  Peak memory\n"
      "ann       4  2.9992    4.0000   0.0000   75.0%      40.0s    1m30s      2.00         1 GB\n"
      "bob       0  0.0008    0.0000   1.0000   25.0%          -        -         -          0 B\n"
      "Total     4  3.0000    4.0000   1.0000  100.0%      40.0s    1m30s      2.00         1 "
      "GB\n");
  EXPECT_EQ(usage_table({}, {.user = true}), "No use is on record\n");
}

TEST_F(Usage, CsvAndJsonHaveTheSameFields) {
  const Breakdown by{.group = true, .period = Period::day};
  EXPECT_EQ(usage_csv(two_days(), by),
            "period,group,applications,cpu_hours_used,cpu_hours_reserved,cpu_hours_outside,share,"
            "mean_wait_s,longest_wait_s,mean_slowdown,peak_memory_bytes,gpu_hours\n"
            "2007-05-01,staff,2,1.000000,2.000000,0.000000,0.250000,15.000000,20.000000,1.500000,"
            "1073741824,0.000000\n"
            "2007-05-02,staff,2,2.000000,2.000000,1.000000,0.750000,90.000000,90.000000,3.000000,"
            "1048576,0.000000\n");
  const std::string json = usage_json(two_days(), by);
  EXPECT_THAT(json, HasSubstr(R"({"period":"2007-05-01","group":"staff","applications":2,)"
                              R"("cpu_hours_used":1.0,"cpu_hours_reserved":2.0,)"
                              R"("cpu_hours_outside":0.0,"share":0.25,"mean_wait_s":15.0,)"
                              R"("longest_wait_s":20.0,"mean_slowdown":1.5,)"
                              R"("peak_memory_bytes":1073741824,"gpu_hours":0.0})"));
  EXPECT_THAT(json, HasSubstr(R"("by":["day","group"])"));
  EXPECT_THAT(json, HasSubstr(R"("total":{"applications":4,"cpu_hours_used":3.0,)"));
}

TEST_F(Usage, OldRecordsTakeThePresentGroup) {
  std::vector<protocol::UsageRow> rows{
      {0, "ann", "", 1}, {0, "ann", "staff", 2}, {0, "gone", "", 4}};
  fill_in_groups(rows, [](const std::string& user) { return user == "ann" ? "staff" : ""; });
  rows = folded(rows, {.group = true});
  ASSERT_EQ(rows.size(), 2);
  EXPECT_EQ(std::tie(rows[0].group, rows[0].ended), std::tuple("staff", 3U));
  EXPECT_EQ(rows[1].group, "unknown");
}

TEST_F(Usage, NamesStayTextInEachForm) {
  UsageData data = two_days("=<script>\033,");
  data.user = data.rows[2].group = "<script>";
  EXPECT_THAT(usage_table(data, {.user = true}), HasSubstr("\n=<script>\\x1b,  "));
  EXPECT_THAT(usage_csv(data, {.user = true}), HasSubstr("\n\"'=<script>\\x1b,\",0,"));
  const std::string page = usage_page(data, Period::day);
  EXPECT_THAT(page, HasSubstr("<td>=&#60;script&#62;\\x1b,</td>"));
  for (const char* banned : {"<script", "\033", "http", "href", "src=", "url("}) {
    EXPECT_THAT(page, Not(HasSubstr(banned)));
  }
}

TEST_F(Usage, ThePageChartsUsersGroupsAndPeriodsToScale) {
  const std::string page = usage_page(two_days(), Period::day);
  for (const char* part : {"<h2>By user</h2>", "<h2>By group</h2>", "<h2>By day</h2>",
                           R"(class="reserved" x="150.00" y="20.00" width="750.00")",
                           R"(class="used" x="150.00" y="4.00" width="562.50")",
                           R"(height="80.00"><title>2007-05-01, ann: 1.0 CPU hours)"}) {
    EXPECT_THAT(page, HasSubstr(part));
  }
  EXPECT_THAT(usage_page({}, Period::day), HasSubstr("No use is on record"));
}

}  // namespace
}  // namespace psched::commands

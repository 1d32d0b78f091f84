#include "psched/database/usage_sums.h"

#include <gmock/gmock.h>

#include "error_of.h"
#include "psched/database/database.h"
#include "scratch.h"

namespace psched::db {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr WallTime at(Duration since_1970) { return WallTime(since_1970); }

// It waits from 30 to 60 minutes, and then runs for two hours, one of them in slices.
protocol::Account two_hours(unsigned apid, const std::string& user) {
  return {.apid = Apid{apid},
          .uid = 100 + apid,
          .user = user,
          .cpus = {0, 1, 4},
          .posted = at(30min),
          .started = at(1h),
          .ended = at(3h),
          .in_slices = 1h,
          .cpu_time = 1000s,
          .peak_memory = apid,
          .group = "staff"};
}

class Usage : public testing::Test {
 protected:
  std::vector<std::string> rows(const protocol::UsageFilter& filter,
                                const std::vector<protocol::Account>& live = {}) const {
    std::vector<std::string> lines;
    for (const protocol::UsageRow& row : database_.usage(filter, live).rows) {
      lines.push_back(fmt::format("{} {}:{} apps {}/{} cpu {:g}/{:g}/{:g} wait {:g}/{:g} x{:g} {}B",
                                  row.period, row.user, row.group, row.started, row.ended,
                                  row.used_seconds, row.reserved_seconds, row.outside_seconds,
                                  row.wait_seconds, row.longest_wait_seconds, row.slowdown,
                                  row.peak_memory));
    }
    return lines;
  }

  Scratch scratch_;
  Database database_{scratch_.file("db")};
};

TEST_F(Usage, CpuTimeIsSpreadAndTheRestCountsAtTheEnd) {
  database_.write({.accounts = {two_hours(1, "ann")}});
  EXPECT_THAT(rows({{at(0h), at(1h), at(90min), at(4h)}}),
              ElementsAre("1 ann:staff apps 0/0 cpu 250/2700/0 wait 0/0 x0 1B",
                          "2 ann:staff apps 1/1 cpu 750/8100/0 wait 1800/1800 x2.5 1B"));
  EXPECT_THAT(rows({{at(2h), at(3h)}}),
              ElementsAre("0 ann:staff apps 0/0 cpu 500/5400/0 wait 0/0 x0 1B"));
  EXPECT_THAT(rows({{at(4h), at(5h)}}), ElementsAre());
}

TEST_F(Usage, IsByUserOrForAllOrForOne) {
  protocol::Account exclusive = two_hours(2, "bob");
  exclusive.reserved_seconds = 50;
  database_.write(
      {.accounts = {
           two_hours(1, "ann"), exclusive, {.apid = Apid{3}, .user = "cy", .ended = at(2h)}}});
  const std::vector edges{at(0h), at(9h)};
  EXPECT_THAT(rows({edges, "102"}),
              ElementsAre("0 bob:staff apps 1/1 cpu 1000/50/0 wait 1800/1800 x2.5 2B"));
  EXPECT_THAT(rows({edges, "cy"}), ElementsAre("0 cy: apps 0/1 cpu 0/0/0 wait 0/0 x0 0B"));
  EXPECT_THAT(rows({edges, "", false}),
              ElementsAre("0 : apps 2/3 cpu 2000/10850/0 wait 3600/1800 x5 2B"));
}

TEST_F(Usage, LiveApplicationsCountOnceAndNotAsEnded) {
  database_.write({.accounts = {two_hours(1, "ann")}});
  const protocol::Account posted{.apid = Apid{3}, .user = "cy", .ended = at(3h)};
  EXPECT_THAT(rows({{at(0h), at(9h)}}, {two_hours(1, "ann"), two_hours(2, "bob"), posted}),
              ElementsAre("0 ann:staff apps 1/1 cpu 1000/10800/0 wait 1800/1800 x2.5 1B",
                          "0 bob:staff apps 0/0 cpu 1000/10800/0 wait 0/0 x0 2B"));
}

TEST_F(Usage, OutsideUseAddsUpAndIsPruned) {
  const protocol::OutsideUse use{7, "ann", "staff", at(15min), 1.5};
  database_.write({.outside = {use, use}});
  database_.write({.outside = {use}});
  EXPECT_THAT(rows({{at(20min), at(1h)}}),
              ElementsAre("0 ann:staff apps 0/0 cpu 0/0/3 wait 0/0 x0 0B"));
  database_.write({.prune_before = at(1h)});
  EXPECT_THAT(rows({{at(0h), at(1h)}}), ElementsAre());
}

TEST_F(Usage, WithoutEdgesItSaysWhereTheRecordsBegin) {
  EXPECT_EQ(database_.usage({}, {}).earliest, std::nullopt);
  EXPECT_EQ(database_.usage({}, {two_hours(1, "ann")}).earliest, at(30min));
  database_.write({.accounts = {two_hours(1, "ann")}});
  EXPECT_EQ(database_.usage({.user = "bob"}, {}).earliest, at(30min));
  database_.write({.outside = {{.from = at(15min)}}});
  EXPECT_EQ(database_.usage({}, {}).earliest, at(15min));
  EXPECT_THAT(rows({{at(0h)}}), ElementsAre());
}

TEST_F(Usage, BadOrHugeReportsAreRefused) {
  EXPECT_THAT(error_of([&] { rows({{at(2h), at(1h)}}); }), HasSubstr("out of order"));
  protocol::UsageFilter filter;
  for (int step = 0; step <= 4000; ++step) filter.edges.push_back(at(1h + step * 1s));
  Changes many;
  for (unsigned apid = 1; apid <= 51; ++apid) {
    many.accounts.push_back(two_hours(apid, std::to_string(apid)));
  }
  database_.write(many);
  EXPECT_THAT(error_of([&] { rows(filter); }), HasSubstr("longer periods or fewer users"));
  EXPECT_EQ(rows({{at(0h), at(9h)}}).size(), 51);
}

TEST(CountIds, ReadsRangesAndEndsOnRubbish) {
  EXPECT_EQ(count_ids(""), 0);
  EXPECT_EQ(count_ids("0-3,8,10-11"), 7);
  EXPECT_LT(count_ids("x-,9-1"), 9);
}

}  // namespace
}  // namespace psched::db

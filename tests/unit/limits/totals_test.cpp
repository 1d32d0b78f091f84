#include "limits/totals.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "error_of.h"

namespace psched::limits {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// Users are known by their numbers, and all are in group lab.
class TotalsTest : public testing::Test {
 public:
  void limit(std::string_view line) { database_ = Database::parse(line, "f"); }
  std::vector<Quota> quotas(UserId uid = 1) const {
    return database_.quotas({std::to_string(uid), {"lab"}, uid});
  }
  void post(Demand demand, UserId uid = 1) {
    const Apid apid{++last_};
    totals.add(apid, uid, quotas(uid), demand);
    totals.ask(apid);
    follow();
  }
  void end(std::uint64_t apid) {
    totals.remove(Apid{apid});
    held.erase(apid);
    follow();
  }
  void grow(std::uint64_t apid, Bytes memory) {
    totals.mark_launched(Apid{apid}, true);
    totals.set_measured(Apid{apid}, memory);
    follow();
  }

  Totals totals;
  std::set<std::uint64_t> held;

 private:
  void follow() {
    for (const auto& [apid, reason] : totals.review()) {
      held.erase(number(apid));
      if (reason) held.insert(number(apid));
    }
  }

  Database database_;
  std::uint64_t last_ = 0;
};

TEST_F(TotalsTest, WhatExceedsATotalWaitsInOrder) {
  for (const char* line :
       {"default user_cpus=5", "default user_mem=2.5gb", "default user_running=2"}) {
    limit(line);
    Totals fresh;
    for (const Apid apid : {Apid{1}, Apid{2}}) {
      EXPECT_EQ(fresh.why_wait(quotas(), {2, kGiB}), std::nullopt) << line;
      fresh.add(apid, 1, quotas(), {2, kGiB});
      fresh.ask(apid);
    }
    EXPECT_THAT(fresh.why_wait(quotas(), {2, kGiB}).value_or(""), HasSubstr("from default in f"));
    EXPECT_EQ(fresh.why_wait(quotas(2), {2, kGiB}), std::nullopt) << line;
  }
  for (int count = 0; count < 4; ++count) post({1});
  EXPECT_THAT(held, ElementsAre(3, 4));
  end(2);
  EXPECT_THAT(held, ElementsAre(4));
}

TEST_F(TotalsTest, SmallOnesCannotKeepALargeOneWaitingForEver) {
  limit("default user_cpus=8");
  post({1});
  post({8});
  for (int count = 0; count < 5; ++count) post({1});
  EXPECT_THAT(held, ElementsAre(2, 7));
  for (const int apid : {1, 3, 4, 5, 6}) end(apid);
  EXPECT_THAT(held, ElementsAre(7));
}

TEST_F(TotalsTest, AGroupsRoomGoesToTheMemberWhoHoldsLeast) {
  limit("group lab group_cpus=2");
  for (int count = 0; count < 4; ++count) post({1}, 1);
  post({1}, 2);
  end(1);
  EXPECT_THAT(held, ElementsAre(3, 4));
}

TEST_F(TotalsTest, ThoseThatOutgrowATotalTogetherGoOneAtATime) {
  limit("default user_mem=3gb");
  post({1});
  post({1});
  grow(1, 2 * kGiB);
  grow(2, 2 * kGiB);
  post({1});
  EXPECT_THAT(held, ElementsAre(2, 3));
  end(1);
  EXPECT_THAT(held, IsEmpty());
  EXPECT_THAT(error_of([&] { grow(2, 4 * kGiB); }), HasSubstr("past the total user_mem=3gb"));
}

TEST_F(TotalsTest, WhatCouldNeverFitOrBePostedIsRefused) {
  limit("default user_cpus=2 user_posted=1");
  EXPECT_THAT(error_of([&] { check_within(quotas(), {3}); }), HasSubstr("it needs 3 CPUs"));
  post({2});
  EXPECT_THAT(totals.why_not_posted(quotas()).value_or(""), HasSubstr("user_posted=1"));
  grow(1, 0);
  EXPECT_EQ(totals.why_not_posted(quotas()), std::nullopt);
}

}  // namespace
}  // namespace psched::limits

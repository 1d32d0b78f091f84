// Jobs of many tasks: an array, or one program that a user posts a thousand times.
#include "rig.h"

namespace psched::gang {
namespace {

class Sweeps : public testing::Test {
 public:
  Sweeps() { rig->set_sharing(Sharing::weighted); }

  Apid post(const std::string& program, UserId uid = kAnn) {
    Posting posting = rig.posting(wide(1), uid);
    posting.program = program;
    return rig.post(posting);
  }
  void post_sweep(int size) {
    for (int count = 0; count < size; ++count) members.push_back(post("model"));
  }
  std::vector<Apid> launched() const {
    std::vector<Apid> all;
    std::ranges::copy_if(members, back_inserter(all),
                         [&](Apid apid) { return rig.launched(apid); });
    return all;
  }
  void end_first() {
    rig.exit(members.front());
    members.erase(members.begin());
  }
  void report_all(const Activity& activity) {
    for (const Apid apid : launched()) rig->report_activity(apid, activity);
    rig.decide();
  }

  Rig rig{uniform(1, 2, 1024 * kGiB), kUntouched};
  std::vector<Apid> members;
};

TEST_F(Sweeps, AFewDozenStartAtOnceAsTheyWouldWithoutPsched) {
  post_sweep(30);
  EXPECT_THAT(launched(), SizeIs(30));
}

TEST_F(Sweeps, AFloodIsLaunchedInOrderAndNoFasterThanTheMachineCanUse) {
  post_sweep(1000);
  EXPECT_THAT(launched(), SizeIs(testing::Le(33)));
  EXPECT_THAT(rig->reason(members.back()), HasSubstr("sweep"));
  for (int count = 0; count < 100; ++count) end_first();
  while (members.size() >= 4) {
    ASSERT_EQ(launched(), std::vector(members.begin(), members.begin() + 4));
    end_first();
  }
}

TEST_F(Sweeps, MembersThatMostlyWaitLeaveRoomForMore) {
  post_sweep(1000);
  for (int count = 0; count < 100; ++count) end_first();
  report_all({.load = 0.25});
  EXPECT_THAT(launched(), SizeIs(16));
  // Those that wait for one another must all come to run.
  for (int round = 0; round < 100; ++round) report_all({.load = 0});
  EXPECT_THAT(rig->posted(), IsEmpty());
}

TEST_F(Sweeps, DelayNeitherAnotherUserNorTheOwnersOtherCommands) {
  post_sweep(1000);
  for (int count = 0; count < 100; ++count) end_first();
  const auto weight = [&](Apid apid) { return rig->timetable().find(apid)->weight; };
  const auto others_on_its_cpu = [&](Apid apid) {
    unsigned sum = 0;
    for (const Apid member : launched())
      sum += rig.cpus(member) == rig.cpus(apid) ? weight(member) : 0;
    return sum;
  };
  const Apid bobs = post("model", kBob);
  ASSERT_TRUE(rig.launched(bobs));
  EXPECT_GE(weight(bobs), 0.95 * others_on_its_cpu(bobs));
  rig.exit(bobs);
  const Apid own = post("ls");
  ASSERT_TRUE(rig.launched(own));
  EXPECT_GE(weight(own), 5 * others_on_its_cpu(own));
}

TEST_F(Sweeps, AreMeteredAlikeUnderAFactor) {
  rig.set("/Gang/CpuOversubscription=50");
  post_sweep(200);
  for (int count = 0; count < 100; ++count) end_first();
  EXPECT_THAT(launched(), SizeIs(4));
}

// Returns those of twenty tasks that are launched.
std::vector<Apid> post_array(Rig& rig, const Request& request, Claim claim = {}) {
  claim.detached = true;
  claim.array = Apid{1'000'000};
  std::vector<Apid> tasks(20);
  std::ranges::generate(tasks, [&] { return rig.post(rig.posting(request), claim); });
  std::erase_if(tasks, [&](Apid apid) { return !rig.launched(apid); });
  return tasks;
}

TEST(Arrays, LoadOnlyTheCpusThatTheyMayUse) {
  Rig rig(uniform(4, 2), kUntouched);
  EXPECT_THAT(post_array(rig, on({1})), SizeIs(4));
  EXPECT_THAT(rig->posted(), IsEmpty()) << "the rest wait only for their own job";
}

TEST(Arrays, KeepToTheirLimitOnTasks) {
  Rig rig(uniform(4, 2), kUntouched);
  const std::vector<Apid> tasks = post_array(rig, wide(1), {.most_at_once = 3});
  ASSERT_THAT(tasks, SizeIs(3));
  const Apid next{number(tasks.back()) + 1};
  EXPECT_EQ(rig->explain_wait(next).lacks, Resource::tasks);
  rig.exit(tasks.front());
  EXPECT_TRUE(rig.launched(next));
}

}  // namespace
}  // namespace psched::gang

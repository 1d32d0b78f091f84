#include "psched/daemon/outside/outside_tally.h"

#include "rig.h"

namespace psched::daemon {
namespace {

using testing::Pair;

// Times are in seconds.
ProcessSample sampled(pid_t pid, pid_t parent, int own, int reaped = 0, Cpu cpu = 0) {
  return {.stat = {.id = {pid, 1},
                   .parent = parent,
                   .cpu_time = seconds(own + reaped),
                   .children_cpu_time = seconds(reaped),
                   .last_cpu = cpu},
          .uid = kAnn};
}

class OutsideTallyTest : public testing::Test {
 public:
  // By pid: the seconds used since the last scan.
  std::map<pid_t, int> scan(std::vector<ProcessSample> processes,
                            const std::set<pid_t>& ours = {}) {
    std::map<pid_t, int> used;
    for (const BusyProcess& busy : tally.add({std::move(processes), now_ += seconds(10)}, ours))
      used[busy.sample.stat.id.pid] = static_cast<int>(busy.used / seconds(1));
    return used;
  }

  OutsideTally tally{CpuSet::range(0, 1)};

 private:
  Time now_;
};

TEST_F(OutsideTallyTest, CountsOnlyWhatIsNewNotOursAndOnManagedCpus) {
  EXPECT_THAT(scan({sampled(2, 1, 100), sampled(3, 1, 0), sampled(4, 3, 0)}), IsEmpty());
  EXPECT_THAT(scan({sampled(2, 1, 107), sampled(3, 1, 1), sampled(4, 3, 9), sampled(5, 1, 2),
                    sampled(6, 1, 9, 0, 7)},
                   {3}),
              ElementsAre(Pair(2, 7), Pair(5, 2)));
}

TEST_F(OutsideTallyTest, ChildrenCountOnceWhetherSeenOrNot) {
  scan({sampled(2, 1, 0)});
  EXPECT_THAT(scan({sampled(2, 1, 0, 3), sampled(3, 2, 0), sampled(4, 3, 5)}),
              ElementsAre(Pair(2, 3), Pair(4, 5)));
  EXPECT_THAT(scan({sampled(2, 1, 0, 9)}), ElementsAre(Pair(2, 1)));
}

TEST_F(OutsideTallyTest, AShellIsNotChargedForTheAprunsThatItHasWaitedFor) {
  scan({sampled(2, 1, 0)});
  tally.note_ended(kAnn, seconds(8));
  EXPECT_THAT(scan({sampled(2, 1, 0, 10)}), ElementsAre(Pair(2, 2)));
  tally.note_ended(kBob, seconds(50));
  EXPECT_THAT(scan({sampled(2, 1, 0, 10)}), IsEmpty());
  EXPECT_THAT(scan({sampled(2, 1, 0, 60)}), IsEmpty());
}

}  // namespace
}  // namespace psched::daemon

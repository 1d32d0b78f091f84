#include "rig.h"

namespace psched::daemon {
namespace {

// Three serial jobs on one node of two CPUs.
class Floating : public DaemonTest {
 public:
  Floating() {
    kernel.can_share = gang::Sharing::weighted;
    setup.hardware.cpus[1].numa = 0;
    setup.hardware.numa = {{0, 16 * kGiB, {{0, 10}}}};
    restart();
    Measurements measured;
    for (int count = 0; count < 3; ++count) {
      jobs.push_back(launch(kAnn, wide(1)));
      measured.activity[jobs.back().apid] = {.load = 1};
    }
    monitor.report(measured);
    loop.run();
  }

  std::vector<Aprun> jobs;
};

TEST_F(Floating, EndsWithTheCrowd) {
  EXPECT_TRUE(group(jobs[2]).pool == (CpuSet{0, 1}));
  EXPECT_TRUE(publisher.shown.launched.at(2).treatment.value().pool == (CpuSet{0, 1}));
  end(jobs[0].pid());
  end(jobs[1].pid());
  EXPECT_TRUE(group(jobs[2]).pool.empty());
}

TEST_F(Floating, TheNextDaemonBindsItToItsPlacesAgain) {
  restart();
  EXPECT_EQ(group(jobs[2]).bound_to, storage.journal.at(jobs[2].apid).places);
}

}  // namespace
}  // namespace psched::daemon

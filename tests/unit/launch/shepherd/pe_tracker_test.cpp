#include "psched/launch/shepherd/pe_tracker.h"

#include <gmock/gmock.h>
#include <sys/wait.h>

#include "psched/launch/aprun/outcome.h"

namespace psched::launch {
namespace {

using Step = PeTracker::Step;

constexpr Duration kGrace = std::chrono::seconds(7);

PeTracker tracker_of(unsigned pes) {
  PeTracker tracker(kGrace);
  for (unsigned pe = 0; pe < pes; ++pe) tracker.add(pe, static_cast<pid_t>(100 + pe));
  return tracker;
}

TEST(PeTracker, OnlyPesThatFailByThemselvesCount) {
  PeTracker tracker = tracker_of(4);
  tracker.note_exit(0, 0, {});
  EXPECT_FALSE(tracker.is_ending());
  tracker.note_exit(1, W_EXITCODE(3, 0), {});
  EXPECT_EQ(tracker.advance(PeTracker::kTimeToFollow / 2), Step::wait);
  tracker.note_exit(2, W_EXITCODE(4, 0), {});
  EXPECT_EQ(tracker.advance(PeTracker::kTimeToFollow / 2), Step::terminate);
  EXPECT_EQ(tracker.advance(kGrace), Step::kill);
  tracker.note_exit(3, SIGKILL, {});

  const std::vector<Report> reports = tracker.take_reports();
  ASSERT_EQ(reports.size(), 2);
  EXPECT_EQ(reports[0].others, 2);
  EXPECT_EQ(reports[1].pe, 2);
}

TEST(PeTracker, NobodyGetsASecondSigterm) {
  PeTracker tracker = tracker_of(2);
  tracker.note_sigterm();
  tracker.note_exit(0, SIGTERM, {});
  EXPECT_EQ(tracker.advance(PeTracker::kTimeToFollow), Step::wait);
  EXPECT_EQ(tracker.advance(kGrace), Step::kill);
}

TEST(PeTracker, TheGraceGoesOnAfterTheLastPe) {
  PeTracker tracker = tracker_of(1);
  tracker.note_sigterm();
  tracker.note_exit(0, SIGTERM, {});
  EXPECT_EQ(tracker.advance(PeTracker::kTimeToFollow), Step::wait);
  EXPECT_EQ(tracker.advance(kGrace / 2), Step::wait);
  EXPECT_EQ(tracker.advance(kGrace / 2), Step::kill);
}

TEST(PeTracker, APeThatLeavesOthersWaitingInMpiFails) {
  PeTracker tracker = tracker_of(2);
  tracker.note_exit(0, 0, {});
  tracker.note({MpiEvent::initialized, 1});
  EXPECT_EQ(tracker.advance(PeTracker::kTimeToFollow), Step::terminate);
  EXPECT_EQ(Outcome().unfinalized(tracker.take_reports().at(0)),
            "PE 0 exited without calling MPI_Init; ending the other PE");
}

TEST(PeTracker, AllMaySkipFinalizeTogether) {
  PeTracker tracker = tracker_of(2);
  for (const unsigned rank : {0, 1}) tracker.note({MpiEvent::initialized, rank});
  for (const unsigned rank : {0, 1}) tracker.note_exit(rank, 0, {});
  EXPECT_EQ(tracker.advance(PeTracker::kTimeToFollow), Step::terminate);
  EXPECT_TRUE(tracker.take_reports().empty());
}

}  // namespace
}  // namespace psched::launch

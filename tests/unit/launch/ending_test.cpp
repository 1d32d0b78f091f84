// How an application ends: the shepherd's roster, and aprun's account of its reports.
#include <gmock/gmock.h>
#include <sys/wait.h>

#include "psched/launch/outcome.h"
#include "psched/launch/roster.h"

namespace psched::launch {
namespace {

using Step = Roster::Step;
using testing::HasSubstr;

Roster roster_of(unsigned pes) {
  Roster roster;
  for (unsigned pe = 0; pe < pes; ++pe) roster.add(pe, static_cast<pid_t>(100 + pe));
  return roster;
}

TEST(Roster, OnlyPesThatFailByThemselvesCount) {
  Roster roster = roster_of(4);
  roster.note_exit(0, 0, {});
  EXPECT_FALSE(roster.is_ending());
  roster.note_exit(1, W_EXITCODE(3, 0), {});
  EXPECT_EQ(roster.advance(Roster::kGrace / 2), Step::wait);
  roster.note_exit(2, W_EXITCODE(4, 0), {});
  EXPECT_EQ(roster.advance(Roster::kGrace / 2), Step::terminate);
  EXPECT_EQ(roster.advance(Roster::kGraceAfterSignal), Step::kill);
  roster.note_exit(3, SIGKILL, {});

  const std::vector<Report> reports = roster.take_reports();
  ASSERT_EQ(reports.size(), 2);
  EXPECT_EQ(reports[0].others, 2);
  EXPECT_EQ(reports[1].pe, 2);
}

TEST(Roster, NobodyGetsASecondSigterm) {
  Roster roster = roster_of(2);
  roster.note_sigterm();
  roster.note_exit(0, SIGTERM, {});
  EXPECT_EQ(roster.advance(Roster::kGrace), Step::wait);
  EXPECT_EQ(roster.advance(Roster::kGraceAfterSignal), Step::kill);
}

TEST(Roster, APeThatLeavesOthersWaitingInMpiFails) {
  Roster roster = roster_of(2);
  roster.note_exit(0, 0, {});
  roster.note({MpiEvent::initialized, 1});
  EXPECT_EQ(roster.advance(Roster::kGrace), Step::terminate);
  EXPECT_EQ(Outcome().deserted(roster.take_reports().at(0)),
            "PE 0 exited without calling MPI_Init; ending the other PE");
}

TEST(Roster, AllMaySkipFinalizeTogether) {
  Roster roster = roster_of(2);
  for (const unsigned rank : {0, 1}) roster.note({MpiEvent::initialized, rank});
  for (const unsigned rank : {0, 1}) roster.note_exit(rank, 0, {});
  EXPECT_EQ(roster.advance(Roster::kGrace), Step::kill);
  EXPECT_TRUE(roster.take_reports().empty());
}

TEST(Outcome, TheStatusIsTheLargestAndTheFourLargestAreListed) {
  Outcome outcome;
  for (const int code : {5, 1, 2, 3, 4}) outcome.failed({.value = W_EXITCODE(code, 0)}, {});
  EXPECT_EQ(outcome.ending(), "exit 5");
  outcome.failed({.value = SIGKILL}, {});
  EXPECT_EQ(outcome.status(), 137);
  EXPECT_EQ(outcome.ending(), "signal 9");
  EXPECT_EQ(outcome.summary(Apid{7}),
            "Application 7 exit codes: 2, 3, 4, 5\nApplication 7 exit signals: Killed\n");
}

TEST(Outcome, AnAbortWith256IsNoSuccess) {
  Outcome outcome;
  outcome.aborted({.value = 256});
  EXPECT_EQ(outcome.status(), 1);
}

TEST(Outcome, ABreachNamesItsLimit) {
  const protocol::ProcessLimits limits{.cpu_time = {{2, "pmppt=2"}},
                                       .file_size = {{1, "mppfile=1"}},
                                       .virtual_memory = {{UINT64_MAX, "lifted"}}};
  const auto told = [&](int status, int seconds) {
    return Outcome().failed({.value = status, .cpu_time = std::chrono::seconds(seconds)}, limits);
  };
  EXPECT_THAT(told(SIGXCPU, 2), HasSubstr("pmppt=2"));
  EXPECT_THAT(told(SIGKILL, 3), HasSubstr("pmppt=2"));
  EXPECT_THAT(told(W_EXITCODE(128 + SIGXFSZ, 0), 0), HasSubstr("mppfile=1"));
  EXPECT_EQ(told(SIGKILL, 1), "PE 0 was killed by signal 9 (Killed)");
  EXPECT_THAT(told(SIGSEGV, 0), testing::Not(HasSubstr("lifted")));
}

}  // namespace
}  // namespace psched::launch

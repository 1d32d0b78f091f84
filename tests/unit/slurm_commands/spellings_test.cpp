#include "psched/slurm_commands/spellings.h"

#include <gmock/gmock.h>

#include <csignal>

#include "config/error.h"
#include "psched/slurm_commands/early_signal.h"
#include "psched/slurm_commands/task.h"

namespace psched::slurm_commands {
namespace {

using std::chrono::seconds;

TEST(SlurmSpellings, TimeLimitsAreMinutesRoundedUp) {
  for (const auto& [text, full] : {std::pair{"90", "01:30:00"},
                                   {"2:01", "00:03:00"},
                                   {"1:02:00", "01:02:00"},
                                   {"2-12", "2-12:00:00"},
                                   {"1-2:03", "1-02:03:00"},
                                   {"1-2:03:04", "1-02:04:00"},
                                   {"UNLIMITED", "00:00:00"}}) {
    EXPECT_EQ(full_span(parse_time_limit(text)), full);
  }
  for (const char* text : {"", "1h", "1:2:3:4", "1-", "-5", "1::2"})
    EXPECT_THROW(parse_time_limit(text), Error) << text;
  EXPECT_EQ(brief_span(seconds(65)), "1:05");
  EXPECT_EQ(brief_span(seconds(3665)), "1:01:05");
}

TEST(SlurmSpellings, Moments) {
  const WallTime now = parse_moment("2030-01-20T12:34:56", {}, false);
  for (const auto& [text, moment] : {std::pair{"now+90", "2030-01-20T12:36:26"},
                                     {"now-2days", "2030-01-18T12:34:56"},
                                     {"16:00", "2030-01-20T16:00:00"},
                                     {"4:30pm", "2030-01-20T16:30:00"},
                                     {"noon", "2030-01-21T12:00:00"},
                                     {"tomorrow", "2030-01-21T00:00:00"},
                                     {"02/03/31", "2031-02-03T00:00:00"},
                                     {"2031-02-03", "2031-02-03T00:00:00"}}) {
    EXPECT_EQ(format_moment(parse_moment(text, now, true)), moment);
  }
  EXPECT_EQ(format_moment(parse_moment("noon", now, false)), "2030-01-20T12:00:00");
  for (const char* text : {"", "now+", "now+1fortnight", "25:00"})
    EXPECT_THROW(parse_moment(text, now, true), Error) << text;
}

TEST(SlurmSpellings, Memory) {
  EXPECT_EQ(format_memory(parse_memory("2048")), "2G");
  EXPECT_EQ(format_memory(parse_memory("1500K")), "2M");
  EXPECT_EQ(format_memory(parse_memory("4GB")), "4G");
  EXPECT_EQ(format_memory(1536 * kMiB), "1.50G");
  EXPECT_EQ(format_memory(1500 * kKiB), "1500K");
  EXPECT_EQ(format_memory(1500 * kKiB, 'M'), "1.46M");
  EXPECT_EQ(fine_span(std::chrono::milliseconds(61'250)), "01:01.250");
  EXPECT_EQ(fine_span(std::chrono::milliseconds(3'600'250)), "01:00:00");
}

TEST(SlurmSpellings, EarlySignals) {
  const EarlySignal early = parse_early_signal("B:SIGUSR2@90");
  EXPECT_EQ(std::tuple(early.signal, early.lead, early.to_script),
            std::tuple(SIGUSR2, Duration(seconds(90)), true));
  EXPECT_EQ(parse_early_signal("10").lead, seconds(60));
  EXPECT_THROW(parse_early_signal("X:USR1"), Error);
  EXPECT_EQ(time_to_signal(seconds(300), seconds(10), seconds(90)), seconds(200));
  EXPECT_EQ(time_to_signal(seconds(60), seconds(10), seconds(90)), seconds(20));
}

TEST(SlurmSpellings, Hosts) {
  EXPECT_THAT(expand_hosts("a[09-10,7],b"), testing::ElementsAre("a09", "a10", "a7", "b"));
  for (const char* text : {"a[1", "a]", "a[x]", "a[1-9999][1-9999]"})
    EXPECT_THROW(expand_hosts(text), Error) << text;
}

TEST(SlurmSpellings, AFileWithATasksNumberIsNotShared) {
  Environment environment{"SLURM_JOB_ID=8", "SLURM_ARRAY_JOB_ID=7", "SLURM_ARRAY_TASK_ID=0"};
  EXPECT_EQ(shared_file("%A_%a-%3j-%%-%q", environment), "7_0-008-%-%q");
  EXPECT_EQ(shared_file("\\%j", environment), "%j");
  assign(environment, "SLURM_PROCID", "1");
  EXPECT_EQ(shared_file("%j_%t", environment), std::nullopt);
}

}  // namespace
}  // namespace psched::slurm_commands

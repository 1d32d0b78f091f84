#include "psched/slurm_commands/job_rows.h"

#include <gmock/gmock.h>

#include "psched/slurm_commands/accounting_fields.h"
#include "psched/slurm_commands/job_fields.h"

namespace psched::slurm_commands {
namespace {

std::string listed(const Selection& selection, const Columns& columns) {
  using enum protocol::TaskState;
  const WallTime then{};
  const std::vector<protocol::JobStatus> jobs{
      {.id = Apid{7},
       .options = {.name = "sweep", .array = "1-4%1"},
       .waiting_indices = "3-4",
       .waits_for = protocol::JobWait::throttle,
       .tasks = {{.index = 1,
                  .id = Apid{8},
                  .state = failed,
                  .started = then,
                  .status = 137,
                  .ending = "signal 9"},
                 {.index = 2, .id = Apid{9}, .state = running, .started = then},
                 {.index = 3, .id = Apid{10}},
                 {.index = 4, .id = Apid{11}}}},
      {.id = Apid{12}, .options = {.name = "one"}, .state = cancelled, .status = 143}};
  Arguments arguments;
  Table<JobRow> table(columns, queue_fields(), arguments);
  std::string text;
  for (const JobRow& row : select_rows(jobs, selection, "box", then)) text += table.line(row);
  return text;
}

TEST(JobRows, AnArraysWaitingTasksShareARow) {
  EXPECT_EQ(
      listed({}, columns_by_letter("%i %t %R")),
      "7_[3-4%1] PD (JobArrayTaskLimit)\n7_1 F (JobLaunchFailure)\n7_2 R box\n12 CA (None)\n");
  EXPECT_EQ(listed({.states = {"PENDING"}, .each_task = true}, columns_by_letter("%i")),
            "7_3\n7_4\n");
}

TEST(JobRows, ATaskIsNamedByIndexOrNumber) {
  EXPECT_EQ(listed({.ids = parse_job_ids("7_[1,4],9.batch")}, columns_by_letter("<%.4i|%3j>")),
            "< 7_1|swe>\n< 7_2|swe>\n< 7_4|swe>\n");
}

TEST(JobRows, AJobThatNeverRanHasNoStatus) {
  EXPECT_EQ(listed({.ids = parse_job_ids("8,12")}, columns_by_name({"JOBID:.3|", "exit_code:"})),
            "  8|9\n 12|0\n");
}

TEST(JobRows, AnEmptyItemIsNoColumn) {
  EXPECT_EQ(listed({.ids = parse_job_ids("12")}, columns_by_name({"JobID:X", ""})), "12X\n");
}

TEST(JobRows, SacctMarksWhatItCutsAndTakesShortNames) {
  const protocol::JobStatus job{.options = {.name = "abcdef"}, .cpus = 2};
  Arguments arguments;
  EXPECT_EQ(accounting_table(arguments, "jobname%4,ncpu%-3").line({&job}), "abc+ 2   \n");
}

TEST(JobRows, AnEndedJobIsForgottenAfterMinJobAge) {
  const WallTime then{};
  const protocol::TaskStatus ended{.state = protocol::TaskState::failed, .ended = then};
  EXPECT_FALSE((JobRow{.task = ended, .now = then + kShownAfterEnd}.is_forgotten()));
  EXPECT_TRUE((JobRow{.task = ended, .now = then + 2 * kShownAfterEnd}.is_forgotten()));
  EXPECT_FALSE((JobRow{.now = then + 2 * kShownAfterEnd}.is_forgotten()));
}

}  // namespace
}  // namespace psched::slurm_commands

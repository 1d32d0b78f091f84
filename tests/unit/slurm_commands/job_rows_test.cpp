#include "psched/slurm_commands/job_rows.h"

#include <gmock/gmock.h>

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
  for (const JobRow& row : select_rows(jobs, selection, "box", then))
    text += format_line(table.columns(), table.cells(row));
  return text;
}

TEST(JobRows, AnArraysWaitingTasksShareARow) {
  EXPECT_EQ(listed({}, columns_by_letter("%i %t %R")),
            "7_[3-4%1] PD (JobArrayTaskLimit)\n7_1 F (NonZeroExitCode)\n7_2 R box\n12 CA (None)\n");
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

TEST(JobRows, SacctMarksWhatItCuts) {
  EXPECT_EQ(format_line(accounting_columns({"a%4 b%-3"}), {"abcdef", "x"}, '+'), "abc+x  \n");
}

}  // namespace
}  // namespace psched::slurm_commands

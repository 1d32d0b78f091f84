#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include "error_of.h"
#include "psched/sim/traces/workload.h"
#include "swf_line.h"

namespace psched::sim {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

// "user submit run estimate cpus" for each job.
std::vector<std::string> jobs_in(std::string_view text) {
  std::vector<std::string> jobs;
  for (const Job& job : parse_workload(text, "trace").jobs) {
    jobs.push_back(fmt::format("{} {:g} {:g} {:g} {}", job.user, to_seconds(job.submitted),
                               to_seconds(job.run), to_seconds(job.estimate.value_or(Duration{})),
                               job.cpus));
  }
  return jobs;
}

TEST(Traces, SwfReadsTheSameHoweverItWasSaved) {
  const auto clean =
      jobs_in("; MaxProcs: 4\n" + swf_line(1, 100, 50, 2, 40) + swf_line(2, 110, 5, 1));
  EXPECT_THAT(clean, ElementsAre("7 0 50 50 2", "7 10 5 0 1"));
  EXPECT_EQ(jobs_in("\xef\xbb\xbf; it's\r\n\r\n2.0\t110.00 -1 5 1.0 -1 -1 -1 -1 -1 1 7.0 1 -1 -1 "
                    "-1 -1 -1 ; late\r\n" +
                    swf_line(1, 100, 50, 2, 40)),
            clean);
}

TEST(Traces, MemoryIsReadForEachCpu) {
  const auto memory_in = [](const std::string& text) {
    return parse_workload(text, "trace").jobs.at(0).memory_per_cpu.value_or(0) / kMiB;
  };
  const std::string swf = "1 0 -1 5 2 -1 1024 2 -1 2048 1 7 1 -1 -1 -1 -1 -1\n";
  EXPECT_EQ(memory_in(swf), 2);
  EXPECT_EQ(memory_in(swf_line(1, 0, 5, 2)), 0);
  EXPECT_EQ(
      parse_workload("; MaxNodes: 2\n; MaxProcs: 8\n; MaxMemory: 4096\n" + swf, "").memory_per_cpu,
      kMiB);
  for (const auto& [asked, mb] : std::map<std::string, Bytes>{
           {"8G", 1024}, {"500Mc", 500}, {"4gn", 1024}, {"0?", 0}, {"", 0}}) {
    EXPECT_EQ(memory_in("JobID|User|Submit|Elapsed|AllocCPUS|NNodes|ReqMem\n"
                        "5|ann|2024-01-01T00:00:00|01:00|8|2|" +
                        asked + "\n"),
              mb)
        << asked;
  }
}

TEST(Traces, SkippedJobsAreCountedAndABadLineIsNamed) {
  Workload workload =
      parse_workload(swf_line(1, 0, 0, 1) + swf_line(2, 0, 5, -1) + swf_line(3, 0, 5, 9), "trace");
  workload.skip_wider_than(8);
  EXPECT_THAT(workload.skipped, ElementsAre(Pair("no run time", 1), Pair("no width", 1),
                                            Pair("wider than the machine", 1)));
  EXPECT_THAT(error_of([] { jobs_in("; c\n\n1 2 3\n"); }), HasSubstr("trace:3: "));
  EXPECT_THAT(error_of([] { jobs_in("x" + swf_line(1, 0, 1, 1)); }), HasSubstr("trace:1: field 1"));
}

TEST(Traces, SacctLeavesOutStepsAndUnfinishedJobs) {
  const std::string text =
      "JobID|User|Submit|Start|End|Elapsed|AllocCPUS|Timelimit|State\n"
      "5|ann|2024-02-28T23:59:00|2024-02-29T00:00:00|2024-03-01T01:00:00|1-01:00:00|2K|2-00:00:00|"
      "COMPLETED\n"
      "5.batch||2024-02-29T00:00:00|2024-02-29T00:00:00|2024-03-01T01:00:00|1-01:00:00|4||"
      "COMPLETED\n"
      "6_1|bob|2024-02-29T00:01:00|2024-02-29T00:01:00|2024-02-29T00:02:05|01:05|4|UNLIMITED|"
      "FAILED\n"
      "7|bob|2024-02-29T00:02:00|None|2024-02-29T00:03:00|00:00:00|0|10:00|CANCELLED by 0\n"
      "8|bob|2024-02-29T00:02:00|2024-02-29T00:02:00|Unknown|00:10:00|1|20:00|RUNNING\n";
  EXPECT_THAT(jobs_in(text), ElementsAre("ann 0 90000 172800 2048", "bob 120 65 0 4"));
  EXPECT_THAT(parse_workload(text, "").skipped,
              ElementsAre(Pair("never started", 1), Pair("still running", 1)));
  EXPECT_THAT(error_of([] { jobs_in("JobID|JobName|AllocCPUS\n"); }), HasSubstr("sacct -PX -o"));
}

TEST(Traces, SacctBearsWithDecimalsAndRefusesASpreadsheetsDays) {
  const std::string heading = "JobID|User|Submit|Elapsed|AllocCPUS\n";
  const std::string job = "5.0|ann|2024-01-01T00:00:00|01:00|4.0\n";
  const std::string its_step = "5.0||2024-01-01T00:00:01|00:59|4.0\n";
  EXPECT_THAT(jobs_in(heading + job + its_step), ElementsAre("ann 0 60 0 4"));
  EXPECT_THAT(error_of([&] { jobs_in(heading + "5|ann|45292.5|01:00|4\n"); }),
              HasSubstr("trace:2: column submit"));
}

// A job of 1 March, submitted at 10:MM, that waits for five seconds and runs for an hour.
std::string timestamps(int minute, std::string_view between = "|") {
  return fmt::format("2024-03-01T10:{0:02}:00{1}2024-03-01T10:{0:02}:05{1}2024-03-01T11:{0:02}:05",
                     minute, between);
}

std::string sacct_line(std::string_view id, std::string_view user, int minute) {
  return fmt::format("{}|{}|{}|4\n", id, user, timestamps(minute));
}

const std::string kSacctHeading = "JobID|User|Submit|Start|End|NCPUS\n";
const std::vector<std::string> kAnnAndBob{"ann 0 3600 0 4", "bob 60 3600 0 4"};

TEST(Traces, SacctMayUseAnyDelimiter) {
  for (const std::string_view between : {"|", ",", ";", "\t", "@", "^|^", " | ", "  "}) {
    for (const std::string_view end : {std::string_view(), between}) {
      const auto line = [&](const std::vector<std::string>& cells) {
        return fmt::format("{}{}\n", fmt::join(cells, between), end);
      };
      EXPECT_EQ(jobs_in(line({"JobID", "JobName", "User", "Submit", "Start", "End", "NCPUS"}) +
                        line({"1", "\"a", "ann", timestamps(0, between), "4"}) +
                        line({"2", "6\"", "bob", timestamps(1, between), "4"})),
                kAnnAndBob)
          << between;
    }
  }
}

TEST(Traces, SacctsPaddedLayoutIsReadWithItsCutValues) {
  EXPECT_THAT(
      jobs_in("JobID           JobName      User              Submit    Elapsed  AllocCPUS  "
              "Timelimit \n"
              "------------ ---------- --------- ------------------- ---------- ---------- "
              "---------- \n"
              "11           two  words       ann 2024-03-01T10:00:00   00:01:00          4 "
              "10-00:00:+ \n"
              "11.batch          batch           2024-03-01T10:00:05   00:01:00          4\n"
              "12345678_10+          a       bob 2024-03-01T10:00:09   00:02:00          1 "
              "Partition+ \n"
              "12345678_10+      batch           2024-03-01T10:00:09   00:02:00          1         "
              "   \n"
              "12345678_10+          a       bob 2024-03-01T10:00:09   00:02:00          1 "
              "Partition+ \n"),
      ElementsAre("ann 0 60 864000 4", "bob 9 120 0 1", "bob 9 120 0 1"));
}

TEST(Traces, ABarInSomeTextMovesNoOtherValue) {
  EXPECT_EQ(jobs_in("JobID|JobName|User|Submit|Start|End|NCPUS|Constraints|\n"
                    "1|a|b|c|ann|" +
                    timestamps(0) + "|4||\n2|a|bob|" + timestamps(1) + "|4|old|new|\n"),
            kAnnAndBob);
  EXPECT_THAT(parse_workload("JobID|JobName|User|Comment|Submit|Start|End|NCPUS\n"
                             "1|a|b|c|d|" +
                                 timestamps(0) + "|4\n",
                             "")
                  .skipped,
              ElementsAre(Pair("its text holds the separator", 1)));
  EXPECT_THAT(error_of([] { jobs_in(kSacctHeading + sacct_line("1", "a|b", 0)); }),
              testing::AllOf(HasSubstr("trace:2: it has 7 fields"), HasSubstr("sacct -PX")));
}

TEST(Traces, AStepIsNeverAJob) {
  const std::string text = kSacctHeading + sacct_line("3.0", "", 0) + sacct_line("4.0", "eve", 0) +
                           sacct_line("5_1", "ann", 0) + sacct_line("5_1.extern", "", 0) +
                           sacct_line("6+0", "bob", 1) + sacct_line("6+0.0", "", 1);
  EXPECT_EQ(jobs_in(text), kAnnAndBob);
  EXPECT_THAT(parse_workload(text, "").skipped, ElementsAre(Pair("only its steps are listed", 2)));

  const std::string step = "2024-03-01T10:00:05|2024-03-01T10:00:05|2024-03-01T11:00:05|4\n";
  EXPECT_EQ(jobs_in("User|Submit|Start|End|NCPUS\nann|" + timestamps(0) + "|4\n|" + step + "bob|" +
                    timestamps(1) + "|4\n"),
            kAnnAndBob);
  EXPECT_THAT(
      error_of([&] { jobs_in("Submit|Start|End|NCPUS\n" + timestamps(0) + "|4\n" + step); }),
      HasSubstr("trace:3: it may be a step"));
}

TEST(Traces, AJobThatTwoRunsOfSacctListCountsOnce) {
  const std::string text = "February 2024\n" + kSacctHeading + sacct_line("1", "ann", 0) +
                           "2|bob|2024-03-01T10:01:00|2024-03-01T10:01:05|Unknown|4\n"
                           "\nMarch 2024\n==========\n" +
                           kSacctHeading + sacct_line("1", "ann", 0) + sacct_line("2", "bob", 1);
  EXPECT_EQ(jobs_in(text), kAnnAndBob);
  EXPECT_THAT(parse_workload(text, "").skipped, ElementsAre(Pair("listed again", 2)));

  const std::string twins =
      "User|Submit|Start|End|NCPUS\nann|" + timestamps(0) + "|4\nann|" + timestamps(0) + "|4\n";
  EXPECT_THAT(jobs_in(twins + twins), testing::SizeIs(2));
}

TEST(Traces, ARequeuedJobIsItsLastRunAndAnIdMayBeUsedAgain) {
  EXPECT_THAT(jobs_in("JobID|User|Submit|Elapsed|NCPUS|State\n"
                      "1|ann|2024-03-01T10:00:00|09:00|4|NODE_FAIL\n"
                      "1|ann|2024-03-01T10:09:00|01:00|4|COMPLETED\n"
                      "1|ann|2024-03-11T10:09:00|02:00|2|COMPLETED\n"),
              ElementsAre("ann 0 60 0 4", "ann 864000 120 0 2"));
}

TEST(Traces, TitlesAndColumnNamesArePassedOver) {
  const std::string swf = swf_line(1, 0, 5, 1) + swf_line(2, 9, 5, 1);
  const std::string titled =
      "Jobs of March 2024\nJobID\tSubmit\tWait\tRun\n--- --- --- ---\n" + swf;
  EXPECT_EQ(jobs_in(titled), jobs_in(swf));
  EXPECT_EQ(jobs_in(titled + titled), jobs_in(swf));
  EXPECT_EQ(jobs_in("$ sacct -P -o JobID,User,Submit,Start,End,NCPUS\n" + kSacctHeading +
                    sacct_line("1", "ann", 0) + sacct_line("2", "bob", 1)),
            kAnnAndBob);
  EXPECT_THAT(jobs_in("$ psview --history --json\n{\"history\": []}"), testing::IsEmpty());
}

TEST(Traces, WhatCannotBeReadGetsTheSacctLineThatCan) {
  for (const std::string& text :
       {sacct_line("1", "ann", 0), std::string(R"({"jobs": [{"job_id": 1}]})"),
        std::string("03/01/2024 11:00:05;E;1.sdb;user=ann Resource_List.ncpus=4\n"),
        std::string("JobID  JobName  AllocCPUS\n-----  -------  ---------\n1  a  4\n"),
        std::string(100'000, 'x')}) {
    const std::string message = error_of([&] { jobs_in(text); });
    EXPECT_THAT(message, HasSubstr("sacct -PX -o"));
    EXPECT_LT(message.size(), 300);
  }
}

TEST(Traces, HistoryReadsTheSameAsJsonAndAsCsv) {
  const auto json = jobs_in(R"({"schema": 1, "history": [
    {"apid": 1, "user": "ann", "pes": 1, "cpus": [0, 1, 8], "posted": "2024-01-01T00:00:00.250Z",
     "started": "2024-01-01T00:00:01.000Z", "ended": "2024-01-01T00:00:09.000Z", "time_limit_s": null, "in_slices_s": 2.5},
    {"apid": 2, "user": "bob", "pes": 1, "cpus": [0], "posted": "2024-01-01T02:00:01.000+02:00",
     "started": "2024-01-01T00:00:01.000Z", "ended": "2024-01-01T00:00:09.000Z", "time_limit_s": 60, "in_slices_s": 1}]})");
  EXPECT_THAT(json, ElementsAre("ann 0 2.5 0 3", "bob 0.75 1 60 1"));
  EXPECT_EQ(jobs_in("apid,user,command,pes,cpus,posted,time_limit_s,in_slices_s\n"
                    "1,ann,\"a,\"\"b\"\"\",1,\"0-1,8\",2024-01-01T00:00:00.250Z,,2.5\n"
                    "2,bob,b,1,0,2024-01-01T00:00:01.000Z,60,1\n"),
            json);
}

}  // namespace
}  // namespace psched::sim

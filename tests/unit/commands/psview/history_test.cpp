#include "psched/commands/psview/history.h"

#include <gmock/gmock.h>

#include <algorithm>

#include "machines.h"

namespace psched::commands {
namespace {

using testing::HasSubstr;

protocol::Account finished(const std::string& command) {
  return {.apid = Apid{7},
          .user = "ann",
          .command = command,
          .pes = 5,
          .nodes = {0, 2},
          .cpus = {0, 1, 2, 3, 8},
          .posted = kWallNow,
          .started = kWallNow + 1500ms,
          .ended = kWallNow + 1h,
          .in_slices = 90s,
          .cpu_time = 250ms,
          .peak_memory = 4096,
          .migrations = 1,
          .status = 0,
          .ending = "exit 0"};
}

std::string written(const auto& writer, const std::vector<protocol::Account>& accounts) {
  std::string text;
  writer([&](const TakeAccount& take) { std::ranges::for_each(accounts, take); },
         [&](std::string_view more) { text += more; });
  return text;
}

TEST(History, EachRecordIsWrittenBeforeTheNextIsRead) {
  for (const auto writer : {write_history_table, write_history_csv, write_history_json}) {
    std::string text;
    std::string before_second;
    writer(
        [&](const TakeAccount& take) {
          take(finished("first"));
          before_second = text;
          take(finished("second"));
        },
        [&](std::string_view more) { text += more; });
    EXPECT_THAT(before_second, HasSubstr("first"));
    EXPECT_THAT(text, HasSubstr("second"));
  }
}

TEST(History, ALateWideCellWidensEveryLineOfTheTable) {
  const std::string text = written(write_history_table, {finished("a"), finished("a-long-name")});
  EXPECT_THAT(text, HasSubstr("Command      Ending\n"));
  EXPECT_THAT(text, HasSubstr("a            exit 0\n"));
}

TEST(History, MayBeEmpty) {
  EXPECT_EQ(written(write_history_table, {}), "No finished applications\n");
  EXPECT_EQ(written(write_history_json, {}), "{\"schema\":1,\"history\":[]}\n");
}

TEST(History, CsvAndJsonHaveTheSameColumns) {
  EXPECT_EQ(written(write_history_csv, {finished("a.out")}),
            "apid,user,job,command,pes,nodes,cpus,posted,started,ended,time_limit_s,in_slices_s,"
            "cpu_time_s,peak_memory_bytes,migrations,status,ending,gpus,gpu_time_s\n"
            R"(7,ann,,a.out,5,"0,2","0-3,8",2007-05-02T08:46:21.000Z,2007-05-02T08:46:22.500Z,)"
            "2007-05-02T09:46:21.000Z,,90.000000,0.250000,4096,1,0,exit 0,,0.000000\n");
  EXPECT_EQ(written(write_history_json, {finished("a.out")}),
            R"({"schema":1,"history":[{"apid":7,"user":"ann","job":"","command":"a.out","pes":5,)"
            R"("nodes":[0,2],"cpus":[0,1,2,3,8],"posted":"2007-05-02T08:46:21.000Z",)"
            R"("started":"2007-05-02T08:46:22.500Z","ended":"2007-05-02T09:46:21.000Z",)"
            R"("time_limit_s":null,"in_slices_s":90.0,"cpu_time_s":0.25,"peak_memory_bytes":4096,)"
            R"("migrations":1,"status":0,"ending":"exit 0","gpus":[],"gpu_time_s":0.0}]})"
            "\n");
}

TEST(History, NoCellIsAFormula) {
  for (const auto& [command, cell] :
       std::vector<std::pair<std::string, std::string>>{{"=1+1", "'=1+1"},
                                                        {"+1", "'+1"},
                                                        {"-1", "'-1"},
                                                        {"@SUM(A1)", "'@SUM(A1)"},
                                                        {"  =1", "  '=1"},
                                                        {"\t=1", "\\x09=1"},
                                                        {"a\r\n=1", "a\\x0d\\x0a=1"},
                                                        {"a;=1", "\"a;'=1\""},
                                                        {"a\",=1", "\"a\"\",=1\""},
                                                        {"g++", "g++"}}) {
    EXPECT_THAT(written(write_history_csv, {finished(command)}), HasSubstr(",," + cell + ",5,"));
  }
}

TEST(History, OneThatNeverStartedOnlyWaited) {
  protocol::Account account = finished("\033[2J");
  account.started.reset();
  EXPECT_THAT(written(write_history_table, {account}),
              testing::ContainsRegex(R"(1h00m +0\.0s .*\\x1b\[2J)"));
  EXPECT_THAT(written(write_history_json, {account}), HasSubstr(R"("started":null)"));
}

}  // namespace
}  // namespace psched::commands

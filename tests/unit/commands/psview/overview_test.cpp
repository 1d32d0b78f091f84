#include "psched/commands/psview/overview.h"

#include <gmock/gmock.h>

#include <random>

#include "machines.h"
#include "psched/commands/common/status_json.h"
#include "psched/commands/psview/party_map.h"

namespace psched::commands {
namespace {

using testing::Contains;
using testing::HasSubstr;

std::string map_text(const gang::Snapshot& snapshot, std::size_t width, std::size_t height) {
  return text_of(party_map(snapshot, AppLetters(snapshot, false), width, height));
}

TEST(Overview, ShowsEverythingOfASmallMachine) {
  gang::Snapshot snapshot = machine_of(2, 4);
  launch(snapshot, 1, 0, 0, 3, 2).prime = true;
  launch(snapshot, 2, 1, 2, 2);
  post(snapshot, 3, 8, "it needs 8 CPUs");
  reserve(snapshot, 9, 7, 1);
  snapshot.nodes[1].outside_load = {0, 0, 0, 0.95};
  snapshot.nodes[1].partition = "debug";
  snapshot.nodes[1].attributes = {gang::NodeState::admindown, gang::NodeRole::batch, {"", "red"}};
  snapshot.personal = true;
  snapshot.caveats = {"memory limits are only watched"};
  EXPECT_EQ(text_of(overview(snapshot, kNow, {})),
            R"(pike: personal daemon, cgroup2 back end, 200ms slices, up 12h40m
2 nodes, 8 CPUs; 2 launched, 1 posted

Parties (* runs now; digits are tenths)
node      0                1
cpu       0   1   2   3    4   5   6   7
party 1*  AAAAAAAAAAAAAAAA AAAAAAAAxxxxxxxx
party 2   ........BBBBBBBB xxxxxxxxxxxxxxxx
outside   ................ ............9999
memory    12%              3%

Launched
  Apid User PEs Nodes CPUs State   Slices Memory Command
A    1 ann    3 0-1   0-5  running  1m30s 300 MB ocean: prime
B    2 ann    2 0     2-3  waiting  1m30s 300 MB ocean

Posted
  Apid User PEs Waited Command
     3 ann    8  4m00s climate: it needs 8 CPUs

Nodes
   Nid State     CPUs Apps Memory Charged Outside Role  Partition Labels
     0 up        0-3     2  16 GB  2.0 GB      0%
     1 admindown 4-7     1  16 GB  500 MB     23% batch debug     red

Reservations
 ResId User Nodes For
     9 bob  1     1 PE of job 5.sdb

Notes
- memory limits are only watched
)");
}

TEST(Overview, KeepsEveryListInSightAt80By24With512Cpus) {
  for (const unsigned nodes : {1, 2, 8, 64, 256}) {
    const Lines lines = overview(busy_machine(nodes), kNow, {80, 24});
    for (const char* wanted : {"party 3", "memory", "[######..........]", "ocean", "6 mem"}) {
      EXPECT_THAT(lines, Contains(HasSubstr(wanted))) << text_of(lines);
    }
    EXPECT_THAT(lines, Contains(testing::MatchesRegex(R"(Posted \([2-4] of 5 shown\))")));
    EXPECT_THAT(lines, Contains(testing::EndsWith("climate: the same")));
  }
}

TEST(Overview, FitsAnyScreen) {
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    const Screen screen{1 + random() % 200, random() % 70, round % 2 == 0};
    const Lines lines = overview(busy_machine(1U << (random() % 10)), kNow, screen);
    EXPECT_LE(lines.size(), screen.height);
    for (const std::string& line : lines) EXPECT_LE(width_of(line), screen.width) << line;
  }
}

TEST(Overview, ColourChangesNoLetter) {
  const std::string coloured = text_of(overview(busy_machine(8), kNow, {80, 24, true}));
  std::string bare = coloured;
  for (auto at = bare.find('\033'); at != std::string::npos; at = bare.find('\033')) {
    bare.erase(at, bare.find('m', at) - at + 1);
  }
  EXPECT_NE(bare, coloured);
  EXPECT_EQ(bare, text_of(overview(busy_machine(8), kNow, {80, 24})));
}

TEST(PartyMap, FoldsCpusIntoColumnsWhenItIsTooTall) {
  EXPECT_EQ(map_text(busy_machine(8), 80, 12),
            R"(Parties (* runs now; 16 CPUs a column, + where mixed)
node      0    1    2    3    4    5    6    7
cpu       0    64   128  192  256  320  384  448
party 1*  AAAA AAAA AAAA AAAA BBBB BBBB +CCC C...
party 2   DDDD DDDD DDDD DDDD DDDD DDDD DDDD DDDD
party 3   .... EEEE .... .... .... .... .... ....
memory    24%  48%  36%  24%  30%  30%  24%  12%
)");
}

TEST(PartyMap, HasAColumnForEachCpuWhenThereIsRoom) {
  for (const unsigned nodes : {1, 4, 32, 512}) {
    const std::string text = map_text(busy_machine(nodes), 80, 200);
    EXPECT_EQ(std::ranges::count(text, 'B'), 132) << text;
    EXPECT_EQ(std::ranges::count(text, 'D'), 512) << text;
  }
}

TEST(PartyMap, ALetterStaysWhileOthersEnd) {
  gang::Snapshot snapshot = machine_of(1, 4);
  for (const unsigned apid : {1, 2, 28}) launch(snapshot, apid, 0, apid % 4, 1);
  const AppLetters before(snapshot, false);
  EXPECT_NE(before.draw(Apid{2}), before.draw(Apid{28}));
  snapshot.launched.erase(snapshot.launched.begin());
  EXPECT_EQ(AppLetters(snapshot, false).draw(Apid{2}), before.draw(Apid{2}));
}

TEST(Table, CountsCharactersNotBytes) {
  Table table({{"Name"}, {.heading = "Unused", .optional = true}, {"N", Align::right}});
  table.add({"señor", "", "10"});
  table.add({"\033[1mab\033[m", "", "2"});
  EXPECT_EQ(table.text(), "Name   N\nseñor 10\n\033[1mab\033[m     2\n");
  EXPECT_EQ(clipped("\033[1mseñorita\033[m", 4), "\033[1mseñ~\033[m");
  EXPECT_EQ(width_of("計算e\u0301"), 5);
  EXPECT_EQ(clipped("計算機", 4), "計~");
}

TEST(Overview, ShowsUsersOutsideWorkAndDrains) {
  gang::Snapshot snapshot = shared_machine();
  const auto text = [&] { return text_of(overview(snapshot, kNow, {.width = 120})); };
  EXPECT_THAT(text(), HasSubstr(R"(
Users
  User Weight Share CPUs Past use
  ann       2   75%    3    1h30m
  bob       1   25%    0     0.0s

Outside psched
   Pid User Load Controlled Command
  4711 bob  1.50 yes        make\x1b
)"));
  EXPECT_THAT(text(), HasSubstr("0%: drained by root on 2007-05-02: bad memory\n"));
  snapshot.users[1].share.reset();
  EXPECT_THAT(text(), HasSubstr("\nUsers\n"));
  snapshot.users[0].weight = 1;
  EXPECT_THAT(text(), testing::Not(HasSubstr("\nUsers\n")));
}

TEST(PartyMap, APartyWhoseApplicationsShareCpusGoesOnInAnotherRow) {
  gang::Snapshot snapshot = machine_of(1, 4);
  launch(snapshot, 1, 0, 0, 2);
  launch(snapshot, 2, 0, 1, 2);
  launch(snapshot, 3, 0, 3, 1);
  EXPECT_THAT(party_map(snapshot, AppLetters(snapshot, false), 80, 24),
              testing::IsSupersetOf({"party 1*  AAAAAAAA....CCCC", "          ....BBBBBBBB...."}));
}

TEST(Overview, ItsJsonHasTheSame) {
  const std::string json = status_json(shared_machine(), false);
  for (const char* part :
       {R"("drain":{"by":"root","reason":"bad memory","when":"2007-05-02T11:46:21.000Z"})",
        R"("users":[{"uid":7,"user":"ann","weight":2.0,"share":0.75,"launched_cpus":3,)",
        R"("outside":[{"pid":4711,"uid":8,"user":"bob","command":"make\u001b","load":1.5,)"}) {
    EXPECT_THAT(json, HasSubstr(part));
  }
  EXPECT_THAT(status_json(machine_of(1, 1), false),
              HasSubstr(R"("users":[],"outside":[],"gpus":[],"jobs":[]})"));
}

}  // namespace
}  // namespace psched::commands

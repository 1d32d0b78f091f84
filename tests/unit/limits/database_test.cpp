#include "limits/database.h"

#include <gmock/gmock.h>

#include "config/error.h"
#include "config/units.h"

namespace psched::limits {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

constexpr std::string_view kSite = R"(# Who        Domains  Limits
default      IA       mppssp=8 pmppt=30:00 pmppmem=1gb
default      all      core=0
group staff  IA,BA    mppssp=16 pmppmem=512mb  # Less memory than the default.
group big    IA       mppssp=64
user alice   all      pmppt=unlimited mppssp=2
)";

Limits found(std::string_view content, Domain domain, const std::string& user,
             const std::vector<std::string>& groups = {}) {
  return Database::parse(content, "limits").find(domain, {user, groups}).limits;
}

TEST(Database, DefaultsHoldForEveryoneInTheirDomain) {
  EXPECT_EQ(found(kSite, Domain::IA, "bob").at(Resource::pmppt),
            (Limit{1800, "default in limits", 2}));
  EXPECT_EQ(found(kSite, Domain::BC, "bob"),
            (Limits{{Resource::core, {0, "default in limits", 3}}}));
}

TEST(Database, TheMostGenerousGroupReplacesTheDefault) {
  const Limits limits = found(kSite, Domain::IA, "bob", {"big", "staff"});
  EXPECT_EQ(limits.at(Resource::mppssp), (Limit{64, "group big in limits", 5}));
  EXPECT_EQ(limits.at(Resource::pmppmem), (Limit{512 * kMiB, "group staff in limits", 4}));
}

TEST(Database, AUsersOwnLineWinsAndCanLiftALimit) {
  const Limits limits = found(kSite, Domain::IA, "alice", {"big"});
  EXPECT_EQ(limits.at(Resource::mppssp).value, 2U);
  EXPECT_FALSE(limits.contains(Resource::pmppt));
}

TEST(Database, UsersAndGroupsMayBeNumbers) {
  const Database database = Database::parse(
      "default BA mppe=9\nuser 0 BA mppe=1 mppssp=1\nuser root BA mppssp=2\ngroup 050 BA mppe=5\n",
      "limits");
  const Limits of_root = database.find(Domain::BA, {"root", {"staff", "50"}, 0}).limits;
  EXPECT_EQ(of_root.at(Resource::mppe), (Limit{1, "user 0 in limits", 2}));
  EXPECT_EQ(of_root.at(Resource::mppssp).value, 2U);
  EXPECT_EQ(database.find(Domain::BA, {"ann", {"staff", "50"}, 7}).limits.at(Resource::mppe).value,
            5U);
  EXPECT_EQ(database.find(Domain::BA, {"ann", {}, 7}).limits.at(Resource::mppe).value, 9U);
}

TEST(Database, CommandsGetOnlyWhatCanHoldThem) {
  EXPECT_FALSE(found(kSite, Domain::IC, "alice").contains(Resource::mppssp));
}

TEST(Database, ReadsTheSameHoweverItIsTyped) {
  const Limits clean = found("user al IA,BA mppe=2 mppfile=1kb\n", Domain::BA, "al");
  ASSERT_EQ(clean.size(), 2U);
  for (const char* typed :
       {"\xef\xbb\xbfUSER\tal\tia,ba\tMPPE=2\tmppfile=1KB\r\n\r\n",
        "user \"al\" IA, BA mppe = 2, mppfile=1024", "user al mppe=2 mppfile=1k"}) {
    EXPECT_EQ(found(typed, Domain::BA, "al"), clean) << typed;
  }
  const char* twice = "user al BA mppe=9\nuser al BA mppe=2";
  EXPECT_EQ(found(twice, Domain::BA, "al").at(Resource::mppe), (Limit{2, "user al in limits", 2}));
}

TEST(Database, NamesTheLineAndTheFault) {
  const std::pair<std::string, std::string> cases[] = {
      {"alice IA mppe=1", "not 'alice'"},
      {"user alice", "ends too soon"},
      {"user alice IA BA", "sets no limit"},
      {"default user_cpu=1", "did you mean user_cpus?"},
      {"default group_cpus=1", "starts with group"},
      {"default IA user_cpus=1", "a line with no domain"},
      {"default user_mem=64", "give a unit"},
      {"default max_time=0", "write unlimited"},
      {"default weight=0", "from 0.01 to 1000"},
      {"default weight=unlimited", "give a number"},
      {"default XA mppe=1", "'XA'"},
      {"default IA mpe=1", "no limit 'mpe'"},
      {"default IA mppe=-1", "mppe: -1 is out of range"},
      {"default IA mppe=", "mppe: ''"},
      {"default IA pmppmem=1 gb", "'gb' is not a NAME=VALUE"},
      {"default IA pmppt=soon", "'soon' is not a time"},
      {"default BC pmppmem=1gb", "only applications"}};
  for (const auto& each : cases) {
    EXPECT_THAT([&] { Database::parse("# fine\n" + each.first, "limits"); },
                ThrowsMessage<Error>(AllOf(HasSubstr("limits:2: "), HasSubstr(each.second))));
  }
}

TEST(Database, AUsersTotalsAndEachOfTheirGroupsHoldAtOnce) {
  const Database database = Database::parse(
      "default user_cpus=4 user_mem=1gb\n"
      "group staff user_cpus=8 group_cpus=12 weight=1.5\n"
      "group 50 group_running=3\n"
      "user ann user_mem=unlimited weight=2\n",
      "limits");
  const Person ann{"ann", {"staff", "50"}};
  std::vector<std::string> totals;
  for (const Quota& quota : database.quotas(ann)) {
    for (const auto& [rule, limit] : quota.totals)
      totals.push_back(quota.holder + ": " + describe(rule, limit));
  }
  EXPECT_THAT(totals,
              testing::ElementsAre("user ann: user_cpus=8 from group staff in limits",
                                   "group 50: group_running=3 from group 50 in limits",
                                   "group staff: group_cpus=12 from group staff in limits"));
  EXPECT_EQ(database.weight(ann), 2);
  EXPECT_EQ(database.weight({"bob", {"staff"}}), 1.5);
  EXPECT_EQ(database.weight({"eve"}), 1);
}

TEST(Database, AFallbackFillsOnlyWhatTheDomainLeavesOpen) {
  const Limits limits =
      Database::parse("default IA mppe=1 mppssp=2 pmppt=3\ndefault BA mppe=9 pmppt=unlimited", "f")
          .find(Domain::BA, {"ann"}, Domain::IA)
          .limits;
  EXPECT_EQ(limits.at(Resource::mppe).value, 9U);
  EXPECT_EQ(limits.at(Resource::mppssp).value, 2U);
  EXPECT_FALSE(limits.contains(Resource::pmppt));
}

TEST(Database, NamesTheLinesThatCanBeGotRound) {
  EXPECT_THAT(Database::parse("default IA pmppt=1\nuser ann mppssp=1\n", "f").loopholes(),
              testing::ElementsAre(HasSubstr("f:1: pmppt holds only in IA"),
                                   HasSubstr("f:2: mppssp alone")));
  EXPECT_THAT(Database::parse("default mppe=0 pmppt=9\nuser ann IA mppssp=1 pmppt=1\n"
                              "default BA mppssp=unlimited",
                              "f")
                  .loopholes(),
              testing::IsEmpty());
}

TEST(Limits, TheLesserKeepsItsSource) {
  const Limits job{{Resource::pmppt, {60, "job"}}, {Resource::mppe, {4, "job"}}};
  const Limits user{{Resource::pmppt, {30, "user"}},
                    {Resource::mppe, {4, "user"}},
                    {Resource::core, {0, "user"}}};
  EXPECT_EQ(lesser(job, user), (Limits{{Resource::pmppt, {30, "user"}},
                                       {Resource::mppe, {4, "job"}},
                                       {Resource::core, {0, "user"}}}));
}

}  // namespace
}  // namespace psched::limits

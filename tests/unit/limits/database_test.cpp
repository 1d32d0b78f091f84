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
  return Database::parse(content, "limits").find(domain, user, groups);
}

TEST(Database, DefaultsHoldForEveryoneInTheirDomain) {
  EXPECT_EQ(found(kSite, Domain::IA, "bob").at(Resource::pmppt),
            (Limit{1800, "default in limits"}));
  EXPECT_EQ(found(kSite, Domain::BC, "bob"), (Limits{{Resource::core, {0, "default in limits"}}}));
}

TEST(Database, TheMostGenerousGroupReplacesTheDefault) {
  const Limits limits = found(kSite, Domain::IA, "bob", {"big", "staff"});
  EXPECT_EQ(limits.at(Resource::mppssp), (Limit{64, "group big in limits"}));
  EXPECT_EQ(limits.at(Resource::pmppmem), (Limit{512 * kMiB, "group staff in limits"}));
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
  const Limits of_root = database.find(Domain::BA, "root", {"staff", "50"}, 0);
  EXPECT_EQ(of_root.at(Resource::mppe), (Limit{1, "user 0 in limits"}));
  EXPECT_EQ(of_root.at(Resource::mppssp).value, 2U);
  EXPECT_EQ(database.find(Domain::BA, "ann", {"staff", "50"}, 7).at(Resource::mppe).value, 5U);
  EXPECT_EQ(database.find(Domain::BA, "ann", {}, 7).at(Resource::mppe).value, 9U);
}

TEST(Database, CommandsGetOnlyWhatCanHoldThem) {
  EXPECT_FALSE(found(kSite, Domain::IC, "alice").contains(Resource::mppssp));
}

TEST(Database, ReadsTheSameHoweverItIsTyped) {
  const Limits clean = found("user al IA,BA mppe=2 mppfile=1kb\n", Domain::BA, "al");
  ASSERT_EQ(clean.size(), 2U);
  for (const char* typed : {"\xef\xbb\xbfUSER\tal\tia,ba\tMPPE=2\tmppfile=1KB\r\n\r\n",
                            "user \"al\" IA, BA mppe = 2, mppfile=1024",
                            "user al BA mppe=9\nuser al BA mppe=2,mppfile=128w # later wins"}) {
    EXPECT_EQ(found(typed, Domain::BA, "al"), clean) << typed;
  }
}

TEST(Database, NamesTheLineAndTheFault) {
  const std::pair<std::string, std::string> cases[] = {
      {"alice IA mppe=1", "not 'alice'"},
      {"user alice", "ends too soon"},
      {"user alice IA BA", "sets no limit"},
      {"default mppe=1 mppssp=1", "names no domain"},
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

#include "psched/commands/psview/audit.h"

#include <gmock/gmock.h>

#include "local_zone.h"
#include "machines.h"
#include "psched/commands/psview/history.h"

namespace psched::commands {
namespace {

using testing::EndsWith;
using testing::HasSubstr;

using AuditTrail = InCentralEurope;

AuditEntries two_actions() {
  return {{1, kWallNow, 0, "root", "suspended application 7", "=1,\033", Apid{7}, "ann"},
          {2, kWallNow + 1s, 8, "bob", "drained node 1"}};
}

TEST_F(AuditTrail, SaysWhenWhoWhatAndWhyInEachForm) {
  EXPECT_EQ(audit_table(two_actions()),
            "When                 Who   What                     Owner  Why\n"
            "2007-05-02 10:46:21  root  suspended application 7  ann    =1,\\x1b\n"
            "2007-05-02 10:46:22  bob   drained node 1\n");
  EXPECT_EQ(audit_csv(two_actions()),
            "serial,when,uid,by,action,reason,apid,owner\n"
            "1,2007-05-02T08:46:21.000Z,0,root,suspended application 7,\"'=1,\\x1b\",7,ann\n"
            "2,2007-05-02T08:46:22.000Z,8,bob,drained node 1,,,\n");
  EXPECT_THAT(audit_json(two_actions()),
              EndsWith(R"({"serial":2,"when":"2007-05-02T08:46:22.000Z","uid":8,"by":"bob",)"
                       R"("action":"drained node 1","reason":"","apid":null,"owner":""}]})"
                       "\n"));
}

TEST_F(AuditTrail, FollowsTheRecordsThatWereAskedFor) {
  const std::vector<protocol::Account> records{{.apid = Apid{7}, .ending = "signal 9"}};
  EXPECT_THAT(records_text(records, two_actions()), HasSubstr("signal 9\n\nWhen "));
  EXPECT_THAT(records_text(records, {}), EndsWith("signal 9\n"));
  EXPECT_EQ(records_text({}, {}), "");
  EXPECT_THAT(records_json(records, two_actions()), HasSubstr(R"(}],"audit":[{"serial":1,)"));
  EXPECT_THAT(why_no_record(busy_machine(8), Apid{7}), HasSubstr("7 is still alive"));
  EXPECT_THAT(why_no_record(busy_machine(8), Apid{99}), HasSubstr("no application 99 on record"));
}

}  // namespace
}  // namespace psched::commands

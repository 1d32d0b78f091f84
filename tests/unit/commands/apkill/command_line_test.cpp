#include "psched/commands/apkill/command_line.h"

#include <gmock/gmock.h>

#include "error_of.h"
#include "machines.h"

namespace psched::commands {
namespace {

using testing::ElementsAre;

TEST(Apkill, TellsSignalsFromOptionsAndTheirValues) {
  EXPECT_THAT(
      with_signal_as_option({"-usr1", "-urg", "-rtmin", "-rtmin+99", "-uann"}),
      ElementsAre("--signal=usr1", "--signal=urg", "--signal=rtmin", "--signal=rtmin+99", "-uann"));
  EXPECT_THAT(with_signal_as_option({"-u", "usr1", "-r", "-9 it is", "-9"}),
              ElementsAre("-u", "usr1", "-r", "-9 it is", "--signal=9"));
}

TEST(Apkill, TakesAUsersPostedApplicationsFirst) {
  gang::Snapshot snapshot = machine_of(1, 4);
  launch(snapshot, 1, 0, 0, 1);
  launch(snapshot, 2, 0, 1, 1).user = "bob";
  post(snapshot, 3, 4, "");
  post(snapshot, 4, 4, "");
  EXPECT_THAT(applications_of(snapshot, {{"ann"}}, {}), ElementsAre(Apid{4}, Apid{3}, Apid{1}));
  EXPECT_THAT(applications_of(snapshot, {{"ann"}}, {Apid{1}, Apid{2}}), ElementsAre(Apid{1}));
  EXPECT_THAT(applications_of(snapshot, {{"an"}}, {}), ElementsAre());
  for (const char* list : {"", "ann,"}) {
    EXPECT_EQ(error_of([&] { UserList().add(list); }), "the user's name is empty");
  }
}

}  // namespace
}  // namespace psched::commands

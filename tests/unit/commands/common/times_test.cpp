#include "psched/commands/common/times.h"

#include <gmock/gmock.h>

#include <map>

#include "error_of.h"
#include "local_zone.h"
#include "machines.h"

namespace psched::commands {
namespace {

using testing::HasSubstr;

using Times = InCentralEurope;

TEST_F(Times, AreReadInEveryForm) {
  for (const auto& [text, utc] :
       std::map<std::string, std::string>{{"now", "2007-05-02T08:46:21.000Z"},
                                          {"2007-05-02", "2007-05-01T22:00:00.000Z"},
                                          {"2007-01-02 14:30", "2007-01-02T13:30:00.000Z"},
                                          {"2007-05-02t14:30:05.25z", "2007-05-02T14:30:05.250Z"},
                                          {"2007-05-02T14:30-04:00", "2007-05-02T18:30:00.000Z"},
                                          {"2007-05-02 14:30:00 UTC", "2007-05-02T14:30:00.000Z"},
                                          {"Yesterday", "2007-04-30T22:00:00.000Z"},
                                          {"today 9:00", "2007-05-02T07:00:00.000Z"},
                                          {"14:30", "2007-05-01T12:30:00.000Z"},
                                          {"90m", "2007-05-02T07:16:21.000Z"},
                                          {"1h ago", "2007-05-02T07:46:21.000Z"},
                                          {"+1d", "2007-05-03T08:46:21.000Z"},
                                          {"@86400", "1970-01-02T00:00:00.000Z"}}) {
    EXPECT_EQ(iso_time(parse_time(text, kWallNow, Tense::past)), utc) << text;
  }
  EXPECT_EQ(local_time(parse_time("9:00", kWallNow, Tense::future)), "2007-05-03 09:00:00");
}

TEST_F(Times, AreNotGuessed) {
  for (const char* text : {"", "2007", "05/02/2007", "2007-02-30", "07-05-02", "25:00", "soon"}) {
    EXPECT_THAT(error_of([&] { parse_time(text, kWallNow, Tense::past); }),
                HasSubstr("is not a time"))
        << text;
  }
}

}  // namespace
}  // namespace psched::commands

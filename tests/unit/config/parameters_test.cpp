#include "config/parameters.h"

#include <gmock/gmock.h>

#include "config/error.h"

namespace psched {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

Settings configured(std::string_view content) {
  Settings settings;
  apply_configuration(settings, content, "psched.conf");
  return settings;
}

TEST(Parameters, EveryDefaultIsInRangeAndReadsBack) {
  Settings settings;
  for (const Parameter& parameter : list_parameters(settings)) {
    set_parameter(settings, parameter.path, parameter.default_value, parameter.type);
    EXPECT_FALSE(parameter.help.empty()) << parameter.path;
  }
  EXPECT_TRUE(settings == (Settings{.slice_ms = 200, .cpu_oversubscription = 4, .overtakes = 4}));
}

TEST(Parameters, AFileReadsTheSameHoweverItWasSaved) {
  const std::string clean = "set /Gang/SliceMs 50\nnew string /Place/Strategy compact\n";
  std::string utf16 = "\xff\xfe";
  for (const char letter : clean) utf16 += {letter, '\0'};
  ASSERT_EQ(configured(clean).slice_ms, 50);
  for (const std::string& saved :
       {utf16, std::string("\xef\xbb\xbfSET\t/gang/slicems\xc2\xa0+50\r\n\r\n # x\rset "
                           "/Place/Strategy 'Compact'")}) {
    EXPECT_TRUE(configured(saved) == configured(clean));
  }
}

TEST(Parameters, ABadLineIsNamedAndChangesNothing) {
  Settings settings;
  EXPECT_THAT(
      [&] {
        apply_configuration(settings, "set /Gang/SliceMs 5\r\n\r\nset /Gang/SliceMs", "a.conf");
      },
      ThrowsMessage<Error>(HasSubstr("a.conf:3: write set PATH VALUE")));
  EXPECT_TRUE(settings == Settings());
}

TEST(Parameters, AMisspeltPathGetsASuggestion) {
  for (const char* path : {"/Gang/SlicMs", "/Global/SliceMs", "slicems"}) {
    EXPECT_THAT([&] { get_parameter({}, path); },
                ThrowsMessage<Error>(HasSubstr("did you mean /Gang/SliceMs?")));
  }
}

TEST(Parameters, APartitionComesWithItsFirstSettingAndGoesWithItsNodes) {
  Settings settings = configured("set /Partition/Debug/Nodes 0-1\nset /partition/debug/SliceMs 9");
  EXPECT_EQ(get_parameter(settings, "/Partition/debug/SliceMs").value, "9");
  EXPECT_EQ(settings.partitions.at("debug").nodes.size(), 2);
  assign_parameter(settings, "/Partition/debug/Nodes=");
  EXPECT_TRUE(settings.partitions.empty());
}

}  // namespace
}  // namespace psched

#include "config/text.h"

#include <gmock/gmock.h>

#include "config/error.h"

namespace psched {
namespace {

using namespace std::string_literals;

TEST(Text, ANoBreakSpaceSeparatesWordsOnlyOutsideQuotes) {
  std::vector<std::string> words;
  read_lines("set\u00a0'/my\u00a0files/\xe9'", "file", [&](const auto& line) { words = line; });
  EXPECT_THAT(words, testing::ElementsAre("set", "/my\u00a0files/\xe9"));
}

TEST(Text, Utf16IsConvertedWholeOrRefused) {
  EXPECT_EQ(as_plain_utf8("\xff\xfe/\0\x3d\xd8\x00\xde"s, "f"), "/\U0001f600");
  EXPECT_EQ(as_plain_utf8("\xfe\xff\0/"s, "f"), "/");
  EXPECT_THROW(as_plain_utf8("\xff\xfe/\0\x3d\xd8"s, "f"), Error);
}

}  // namespace
}  // namespace psched

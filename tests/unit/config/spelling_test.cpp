#include "config/spelling.h"

#include <gtest/gtest.h>

#include <random>
#include <set>

#include "config/error.h"
#include "config/text.h"

namespace psched {
namespace {

using namespace std::chrono_literals;

TEST(Spelling, Sizes) {
  EXPECT_EQ(parse_size("16", kMiB), 16 * kMiB);
  EXPECT_EQ(parse_size(" 1.5 GB ", 1), 1536 * kMiB);
  EXPECT_EQ(parse_size("2GiB", 1), 2 * kGiB);
  EXPECT_EQ(parse_size("2mw", 1), 16 * kMiB);
  EXPECT_EQ(parse_size("100b", kMiB), 100);
  for (const char* bad : {"", "mb", "-1", "1x", "1gbb", "1.2.3", "1e3", "99999999p", "nan"}) {
    EXPECT_THROW(parse_size(bad, 1), Error) << bad;
  }
  EXPECT_EQ(format_size(1536 * kMiB), "1536mb");
  EXPECT_EQ(format_size(0), "0b");
  EXPECT_EQ(describe_size(1536 * kMiB), "1.5 GB");
}

TEST(Spelling, Times) {
  EXPECT_EQ(parse_duration("90"), 90s);
  EXPECT_EQ(parse_duration("90:00"), 90min);
  EXPECT_EQ(parse_duration("1:02:03.5"), 3723500ms);
  EXPECT_EQ(parse_duration("1H 30m"), 90min);
  EXPECT_EQ(parse_duration("250ms"), 250ms);
  for (const char* bad : {"", ":", "1:2:3:4", "-5", "1h30", "h", "5 weeks", "99999999999d"}) {
    EXPECT_THROW(parse_duration(bad), Error) << bad;
  }
  EXPECT_EQ(format_duration(25h + 1500ms), "1d1h1s500ms");
  EXPECT_EQ(parse_duration("1d1h1s500ms"), 25h + 1500ms);
}

TEST(Spelling, Lists) {
  EXPECT_EQ(parse_id_list("1, 4-6,010,0x1F"), (std::vector<unsigned>{1, 4, 5, 6, 8, 31}));
  EXPECT_TRUE(parse_id_list(" ").empty());
  for (const char* bad : {"8-6", "1,,2", "1-", "-1", "09", "65536", "a", "0-65535,0-65535"}) {
    EXPECT_THROW(parse_id_list(bad), Error) << bad;
  }
  EXPECT_EQ(format_ids(CpuSet{0, 1, 2, 7, 63, 64}), "0-2,7,63-64");
}

TEST(Text, NoControlCharacterSurvives) {
  EXPECT_EQ(printable("a\x1b[2J\n\x7f"), "a\\x1b[2J\\x0a\\x7f");
  EXPECT_EQ(printable("\xc2\x9b\xff\xc0\xaf"), "\\xc2\\x9b\\xff\\xc0\\xaf");
  EXPECT_EQ(printable("na\xc3\xafve \xe2\x82\xac"), "na\xc3\xafve \xe2\x82\xac");
}

TEST(Text, WordsRespectQuotesAndComments) {
  EXPECT_EQ(split_words("set\t'a b' \"\" c#d # e"),
            (std::vector<std::string>{"set", "a b", "", "c#d"}));
  EXPECT_THROW(split_words("set 'a"), Error);
}

TEST(IdSet, AgreesWithAnOrdinarySet) {
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): a failure has to repeat.
  const auto some_ids = [&] {
    std::set<unsigned> ids;
    const auto base = static_cast<unsigned>(random() % 300);
    for (auto left = random() % 12; left > 0; --left)
      ids.insert(base + static_cast<unsigned>(random() % 150));
    return ids;
  };
  for (int round = 0; round < 2000; ++round) {
    const std::set<unsigned> left = some_ids();
    const std::set<unsigned> right = some_ids();
    std::vector<unsigned> either;
    std::vector<unsigned> both;
    std::vector<unsigned> only_left;
    std::ranges::set_union(left, right, std::back_inserter(either));
    std::ranges::set_intersection(left, right, std::back_inserter(both));
    std::ranges::set_difference(left, right, std::back_inserter(only_left));

    const CpuSet a = CpuSet::of(left);
    const CpuSet b = CpuSet::of(right);
    const CpuSet all = a | b;
    ASSERT_EQ(std::vector<unsigned>(all.begin(), all.end()), either);
    ASSERT_TRUE((a & b) == CpuSet::of(both));
    ASSERT_TRUE(a - b == CpuSet::of(only_left));
    ASSERT_EQ(a.intersects(b), !both.empty());
    ASSERT_EQ(b.includes(a), only_left.empty());
    ASSERT_EQ(all.size(), either.size());
  }
}

TEST(IdSet, ARangeHasEveryIdInItWhereverItsEndsFall) {
  for (const unsigned first : {0U, 1U, 63U, 64U, 127U}) {
    for (const unsigned last : {127U, 128U, 191U, kMaxId}) {
      CpuSet one_by_one;
      for (unsigned id = first; id <= last; ++id) one_by_one.insert(id);
      EXPECT_TRUE(CpuSet::range(first, last) == one_by_one) << first << '-' << last;
      EXPECT_EQ((CpuSet{first, last}).span(), last - first + 1);
    }
  }
}

TEST(Excerpt, CutsBetweenCharactersAndEscapesControls) {
  EXPECT_EQ(excerpt("a\nb"), "a\\x0ab");
  std::string euros;
  for (int count = 0; count < 100; ++count) euros += "\u20ac";
  EXPECT_EQ(excerpt("x" + euros), "x" + euros.substr(0, 69) + "...");
}

}  // namespace
}  // namespace psched

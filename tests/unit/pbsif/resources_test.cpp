#include "pbsif/resources.h"

#include <gmock/gmock.h>

#include "config/error.h"
#include "pbsif/fit.h"

namespace psched::pbsif {
namespace {

using limits::Resource;

Resources parsed(std::string_view list) {
  Resources resources;
  resources.add(list);
  return resources;
}

std::uint64_t amount(std::string_view list) {
  return parsed(list).limits("").begin()->second.value;
}

TEST(Resources, SizesAndTimesAreSpeltAsPbsSpellsThem) {
  EXPECT_EQ(amount("pmppmem=100"), 100U);
  EXPECT_EQ(amount("pmppmem=1000m"), 1000 * kMiB);
  EXPECT_EQ(amount("PMPPMEM=1GB"), kGiB);
  EXPECT_EQ(amount("mppfile=2mw"), 16 * kMiB);
  EXPECT_EQ(amount("pmppt=1:00:00"), 3600U);
  EXPECT_EQ(amount("pmppt=90:00"), 5400U);
  EXPECT_EQ(amount("pmppt=1.6"), 2U);
}

TEST(Resources, TheAlpsNamesMakeAnAprunLine) {
  const Resources job =
      parsed(R"(mppwidth=4,mppdepth=2,mppnppn=1,mppnodes="5,6,7",mppmem=1000mb,mpptime=1:00:00,)"
             R"(mpparch=XT,mpplabels='foo,bar',mpphost=pike,walltime=10:00,select=1:ncpus=2)");
  EXPECT_EQ(job.shape(), (gang::Part{.pes = 4,
                                     .depth = 2,
                                     .pes_per_node = 1,
                                     .memory_per_pe = 1000 * kMiB,
                                     .nodes = NodeSet{5, 6, 7},
                                     .hard_labels = {"foo", "bar"},
                                     .architecture = "XT"}));
  EXPECT_EQ(job.cpu_time(), std::chrono::hours(1));
  EXPECT_TRUE(job.limits("").empty());
  EXPECT_EQ(parsed(job.list()).values(), job.values());
  EXPECT_FALSE(parsed("mppe=4").shape());
}

TEST(Resources, AListSurvivesTheLossOfItsQuotes) {
  EXPECT_EQ(parsed("mppnodes=5,6,7,mppe=1").values(), parsed("mppe=1,mppnodes=\"5,6,7\"").values());
}

TEST(Resources, RefusesWhatItCannotBeSureOf) {
  const std::pair<const char*, const char*> cases[] = {
      {"mppee=4", "did you mean mppe?"}, {"mppe", "has no value"},
      {"mppe=4,5", "has no value"},      {"mppe=", "missing"},
      {"mppe=-1", "out of range"},       {"mppe=1,mppe=2", "twice"},
      {"pmppmem=lots", "not a size"},    {"mpptime=1:2:3:4", "not a time"},
      {"mppnodes=\"5", "never closed"},  {"mpplabels=a\tb", "control character"}};
  for (const auto& each : cases) {
    EXPECT_THAT([&] { parsed(each.first); },
                testing::ThrowsMessage<Error>(testing::HasSubstr(each.second)));
  }
}

TEST(Fit, AsksForAllOfTheJobsProcessorsAtOnce) {
  const auto asked = [](const char* list) { return processors_of(*request_of(parsed(list), {})); };
  EXPECT_EQ(asked("mppe=2"), (limits::Processors{2, 0}));
  EXPECT_EQ(asked("mppe=0,mppssp=3"), (limits::Processors{0, 3}));
  EXPECT_EQ(asked("mppe=2,mppssp=3"), (limits::Processors{0, 11}));
  EXPECT_EQ(asked("mppe=9,mppwidth=3,mppdepth=2"), (limits::Processors{0, 6}));
  EXPECT_EQ(request_of(parsed("mppssp=3,mppmem=1gb"), {})->parts[0].memory_per_pe, kGiB);
  EXPECT_FALSE(request_of(parsed("mppe=0,pmppmem=1gb"), {}));
}

TEST(Resources, AShapeIsTheLimitWhereAQueuesDefaultsGrantNothing) {
  const auto limit = [](const char* list) {
    return describe(limits::ProcessorLimit::of(parsed(list).limits("")));
  };
  EXPECT_EQ(limit("mppe=0,mppwidth=3,mppdepth=2"), "mppe=0,mppssp=6");
  EXPECT_EQ(limit("mppe=0,mppssp=0,mppwidth=3"), "mppe=0,mppssp=3");
  EXPECT_EQ(limit("mppe=0,mppssp=1,mppwidth=3"), "mppe=0,mppssp=1");
  EXPECT_EQ(limit("mppe=0,mppwidth=0"), "mppe=0");
  EXPECT_EQ(limit("mppe=0,mppdepth=2"), "mppe=0");
  EXPECT_EQ(limit("mppwidth=3"), "");
}

TEST(Fit, AShapeBeyondTheJobsOwnLimitNeverFits) {
  EXPECT_EQ(probe({}, parsed("mppe=1,mppwidth=5")).fit, gang::Fit::never);
}

TEST(Fit, TheShareLeavesOutWhatIsNotTheBatchSystems) {
  gang::Capacity capacity;
  capacity.virtual_cpus = 32;
  capacity.interactive_cpus = 5;
  EXPECT_EQ(batch_share(capacity, Resource::mppssp), 27U);
  EXPECT_EQ(batch_share(capacity, Resource::mppe), 6U);
  capacity.interactive_cpus = 40;
  EXPECT_EQ(batch_share(capacity, Resource::mppssp), 0U);
}

}  // namespace
}  // namespace psched::pbsif

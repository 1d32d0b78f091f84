#include "limits/processors.h"

#include <gtest/gtest.h>

#include "limits/domain.h"

namespace psched::limits {
namespace {

bool allowed(ProcessorLimit limit, std::uint64_t msps, std::uint64_t ssps) {
  return limit.allows({msps, ssps}, 4);
}

TEST(Normalisation, PacksSspsIntoMppe) {
  const ProcessorLimit limit{.mppe = 4, .mppssp = 0};
  for (std::uint64_t msps = 0; msps <= 5; ++msps) {
    for (std::uint64_t ssps = 0; ssps <= 18; ++ssps) {
      const std::uint64_t used = msps + (ssps + 3) / 4;
      EXPECT_EQ(limit.normalise({msps, ssps}, 4), (Processors{used, 0}));
      EXPECT_EQ(allowed(limit, msps, ssps), used <= 4);
    }
  }
}

TEST(Normalisation, MppeOfZeroAllowsNoMsps) {
  EXPECT_TRUE(allowed({.mppe = 0, .mppssp = 16}, 0, 16));
  EXPECT_FALSE(allowed({.mppe = 0, .mppssp = 16}, 0, 17));
  EXPECT_FALSE(allowed({.mppe = 0, .mppssp = 16}, 1, 0));
}

TEST(Normalisation, AbsentMppsspCountsAsZero) {
  EXPECT_TRUE(allowed({.mppe = 4}, 4, 0));
  EXPECT_TRUE(allowed({.mppe = 4}, 0, 16));
  EXPECT_TRUE(allowed({.mppe = 4}, 3, 4));
  EXPECT_FALSE(allowed({.mppe = 4}, 4, 1));
  EXPECT_FALSE(allowed({.mppe = 4}, 0, 17));
}

TEST(Normalisation, WithoutMppeOnlySspsAreLimited) {
  EXPECT_TRUE(allowed({.mppssp = 16}, 1000, 16));
  EXPECT_FALSE(allowed({.mppssp = 16}, 0, 17));
}

TEST(Normalisation, NeitherMeansNoLimit) { EXPECT_TRUE(allowed({}, 1000, 1000)); }

TEST(Normalisation, BothAddUp) {
  const ProcessorLimit limit{.mppe = 4, .mppssp = 16};
  EXPECT_TRUE(allowed(limit, 4, 16));
  EXPECT_TRUE(allowed(limit, 0, 32));
  EXPECT_TRUE(allowed(limit, 2, 24));
  EXPECT_FALSE(allowed(limit, 4, 17));
  EXPECT_FALSE(allowed(limit, 0, 33));
  EXPECT_FALSE(allowed(limit, 5, 0));
  EXPECT_EQ(limit.normalise({1, 21}, 4), (Processors{3, 16}));
}

TEST(Normalisation, QueueDefaultsCloseTheGaps) {
  // resources_default.mppe=0 beside a user's mppssp, and resources_min.mppssp=4 beside mppe.
  EXPECT_FALSE(allowed({.mppe = 0, .mppssp = 8}, 1, 0));
  EXPECT_TRUE(allowed({.mppe = 1, .mppssp = 4}, 1, 4));
}

TEST(Normalisation, FollowsTheWidthOfAnMsp) {
  EXPECT_TRUE(ProcessorLimit{.mppe = 2}.allows({1, 2}, 2));
  EXPECT_FALSE(ProcessorLimit{.mppe = 2}.allows({1, 3}, 2));
}

TEST(Domains, AJobDecidesOnlyWhenQueueLimitsAreUsed) {
  using enum QueueLimits;
  EXPECT_EQ(application_domain(ignored, Origin::interactive_job, false), Domain::BA);
  EXPECT_EQ(application_domain(used, Origin::interactive_job, false), Domain::IA);
  EXPECT_EQ(application_domain(used, Origin::batch_job, true), Domain::BA);
  EXPECT_EQ(application_domain(used_as_batch, Origin::interactive_job, true), Domain::BA);
  EXPECT_EQ(application_domain(used_as_batch, Origin::login, true), Domain::IA);
}

}  // namespace
}  // namespace psched::limits

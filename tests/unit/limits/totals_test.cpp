#include "limits/totals.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "error_of.h"

namespace psched::limits {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;

std::vector<Quota> quotas_under(std::string_view lines) {
  return Database::parse(lines, "f").quotas({"ann", {"lab"}});
}

TEST(Totals, BecomeAPoolForTheUserAndOneForEachGroup) {
  EXPECT_THAT(
      pools_of(quotas_under(
          "default user_cpus=5 user_mem=2gb user_posted=9\ngroup lab group_running=2")),
      ElementsAre(
          FieldsAre(
              "user ann",
              ElementsAre(FieldsAre(gang::Resource::cpus, 5, "user_cpus=5 from default in f"),
                          FieldsAre(gang::Resource::memory, 2 * kGiB, HasSubstr("user_mem=2gb")))),
          FieldsAre("group lab", ElementsAre(FieldsAre(gang::Resource::running, 2,
                                                       HasSubstr("group_running=2"))))));
}

TEST(Totals, WhatCouldNeverFitOrBePostedIsRefused) {
  const std::vector<Quota> quotas = quotas_under("default user_cpus=2 user_posted=1");
  gang::Amounts amounts;
  amounts[gang::Resource::cpus] = 3;
  EXPECT_THAT(error_of([&] { check_within(quotas, amounts, "lower -n"); }),
              AllOf(HasSubstr("it needs 3 CPUs"), HasSubstr("lower -n")));
  EXPECT_EQ(why_not_posted(quotas.at(0), nullptr), std::nullopt);
  gang::Pool pool;
  pool.posted = 1;
  EXPECT_THAT(why_not_posted(quotas.at(0), &pool).value_or(""), HasSubstr("user_posted=1"));
}

}  // namespace
}  // namespace psched::limits

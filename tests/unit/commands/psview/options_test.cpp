#include "psched/commands/psview/options.h"

#include <gmock/gmock.h>

#include "error_of.h"

namespace psched::commands {
namespace {

TEST(ViewOptions, ThoseThatDoNotGoTogetherAreRefused) {
  for (const auto& [given, words] : std::vector<std::pair<ViewOptions, std::string>>{
           {{.usage = true, .html = "-", .filter = {.user = "ann"}}, "no error"},
           {{.json = true, .limits = true, .filter = {.user = "ann"}}, "no error"},
           {{.csv = true, .history = true, .names = {parse_job_name("1")}}, "no error"},
           {{.usage = true, .audit = true}, "choose one of --watch"},
           {{.json = true, .usage = true, .html = "-"}, "choose one of --json"},
           {{.csv = true, .limits = true}, "need --history"},
           {{.history = true, .by = Breakdown{}}, "need --usage"},
           {{.names = {parse_job_name("1")}}, "an APID needs --history"}}) {
    const ViewOptions& options = given;
    EXPECT_THAT(error_of([&] { check_options(options); }), testing::HasSubstr(words));
  }
}

}  // namespace
}  // namespace psched::commands

#include "psched/commands/psmgr/verbs.h"

#include <gmock/gmock.h>

#include "config/text.h"
#include "error_of.h"
#include "machines.h"

namespace psched::commands {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

template <class Request>
Request request_of(std::string_view line) {
  return std::get<Request>(parse_instruction(split_words(line), kWallNow).request.value());
}

TEST(Verbs, BecomeRequests) {
  const auto made = request_of<protocol::SetParameter>("NEW int /Global/UseQueueLimits 1 # PBS");
  EXPECT_EQ(std::tie(made.value_type, made.path, made.value),
            std::tuple("int", "/Global/UseQueueLimits", "1"));
  EXPECT_EQ(request_of<protocol::SetParameter>("set /Global/LimitsFile ''").value, "");
  EXPECT_EQ(request_of<protocol::SetParameter>("unset /Gang/SliceMs").value, std::nullopt);
  EXPECT_EQ(request_of<protocol::ListParameters>("list").path, "/");
  EXPECT_EQ(request_of<protocol::Migrate>("Migrate 7 1,4-5").nodes, (NodeSet{1, 4, 5}));
  EXPECT_FALSE(request_of<protocol::Suspend>("resume 7").on);
  EXPECT_FALSE(request_of<protocol::Prime>("unprime 7").on);
  EXPECT_EQ(request_of<protocol::Prioritize>("priority 7 -3").priority, -3);
  EXPECT_EQ(request_of<protocol::Resize>("resize 7 AUTO").pes, 0);
  const auto booked = request_of<protocol::Book>("reserve ann 0-3 +10m 2h");
  EXPECT_EQ(std::pair(booked.start, booked.end), std::pair(kWallNow + 10min, kWallNow + 130min));
}

TEST(Verbs, SteerJobs) {
  EXPECT_EQ(request_of<protocol::SteerJob>("hold fit").order, protocol::JobOrder::hold);
  EXPECT_EQ(request_of<protocol::SteerJob>("requeue 7_3 because stuck").reason, "stuck");
  const Instruction either = parse_instruction(split_words("release 7 because done"), kWallNow);
  EXPECT_EQ(either.job.value().apid(), Apid{7});
  EXPECT_EQ(either.otherwise.value().id, ResId{7});
  EXPECT_EQ(either.otherwise.value().reason, "done");
  EXPECT_FALSE(parse_instruction(split_words("release fit"), kWallNow).otherwise);
}

TEST(Verbs, MistakesAreNamed) {
  for (const auto& [line, words] : std::vector<std::pair<std::string, std::string>>{
           {"migrat 7 1", "did you mean migrate?"},
           {"frobnicate", "'help' lists them"},
           {"set /Gang/SliceMs", "too few words for 'set PATH VALUE'"},
           {"shutdown now", "too many words"},
           {"suspend 7_9-1", "runs backwards"},
           {"requeue 7 all", "'all' is not 'failed'"},
           {"update 7 colour red", "'colour' is not one of name, time"},
           {"migrate 7 ''", "nodes is empty"},
           {"resize 7 0", "resize: "},
           {"suspend 7 because", "needs a reason"},
           {"get /A because so", "takes no 'because'"},
           {"shutdown because " + std::string(301, 'x'), "may have 300 bytes"},
           {"reload conf", "reload limits"}}) {
    const Words typed = split_words(line);
    EXPECT_THAT(error_of([&] { parse_instruction(typed, kWallNow); }), HasSubstr(words));
  }
}

TEST(Verbs, CompleteByPosition) {
  EXPECT_THAT(completions({}, "un", {}), ElementsAre("unset", "unprime"));
  EXPECT_THAT(completions({"GET"}, "/gang/sli", {}), ElementsAre("/Gang/SliceMs"));
  EXPECT_THAT(completions({"new", "int"}, "/Global/UseQ", {}),
              ElementsAre("/Global/UseQueueLimits"));
  EXPECT_THAT(completions({"suspend"}, "1", {Apid{12}, Apid{21}}), ElementsAre("12"));
  EXPECT_THAT(completions({"suspend", "12"}, "", {Apid{12}}), ElementsAre());
}

TEST(Verbs, TakeAReasonAfterBecause) {
  EXPECT_EQ(request_of<protocol::Suspend>("suspend 7 BECAUSE it  swaps").reason, "it swaps");
  EXPECT_EQ(request_of<protocol::Command>("reload because new").reason, "new");
  EXPECT_EQ(request_of<protocol::Command>("reload limits because new").reason, "new");
  EXPECT_EQ(request_of<protocol::SetParameter>("set /A because").value, "because");
  EXPECT_EQ(request_of<protocol::ListParameters>("list because").path, "because");
  const auto booked = request_of<protocol::Book>("reserve because 0 now 1h because of because");
  EXPECT_EQ(std::tie(booked.user, booked.reason), std::tuple("because", "of because"));
  const auto reason_of = [](const char* line) {
    const Instruction parsed = parse_instruction(split_words(line), kWallNow, "option");
    return std::get<protocol::Prime>(parsed.request.value()).reason;
  };
  EXPECT_EQ(reason_of("prime 7"), "option");
  EXPECT_EQ(reason_of("prime 7 because own"), "own");
}

}  // namespace
}  // namespace psched::commands

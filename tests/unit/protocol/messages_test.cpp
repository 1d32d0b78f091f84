#include "psched/protocol/messages.h"

#include <gmock/gmock.h>

#include "config/error.h"

namespace psched::protocol {
namespace {

TEST(Messages, ARequestSurvivesTheWire) {
  const gang::Part part{.pes = 4, .nodes = NodeSet{1, 2}, .pinned = {{0}, {70, 71}}};
  const Post sent{.request = {.parts = {part}, .time = std::chrono::hours(1)},
                  .programs = {"a\nb"}};
  const std::string line = encode_request(sent);
  EXPECT_EQ(line.find('\n'), line.size() - 1);
  const auto received = std::get<Post>(decode_request(line));
  EXPECT_TRUE(received.request == sent.request);
  EXPECT_EQ(received.programs, sent.programs);
}

TEST(Messages, TextMayHoldAnyBytes) {
  std::string every_byte;
  for (int byte = 0; byte < 256; ++byte) every_byte += static_cast<char>(byte);
  for (const std::string& path : {every_byte, std::string("\xf4\x8f\xbf\xa9 \xf4\x8f\xed\xa0\x80")})
    EXPECT_EQ(std::get<ListParameters>(decode_request(encode_request(ListParameters{path}))).path,
              path);
  EXPECT_THAT(encode_request(ListParameters{"caf\xc3\xa9"}), testing::HasSubstr("caf\xc3\xa9"));
}

// Programs are written against these spellings.
TEST(Messages, TheWireFormatStaysAsReleased) {
  EXPECT_EQ(encode_request(Signal{Apid{7}, 15}),
            R"({"apid":7,"reason":"","signal":15,"type":"signal","version":1})"
            "\n");
  EXPECT_EQ(encode_reply(Failure{Cause::busy, "no"}),
            R"({"cause":"busy","text":"no","type":"failure","version":1})"
            "\n");
}

TEST(Messages, UnknownFieldsArePassedOverAndMissingOnesKeepTheirDefaults) {
  const auto request =
      std::get<Suspend>(decode_request(R"({"version":1,"type":"suspend","apid":3,"new":[1]})"));
  EXPECT_EQ(request.apid, Apid{3});
  EXPECT_TRUE(request.on);
}

TEST(Messages, WhatOnlyALaterReleaseKnowsIsPassedOver) {
  EXPECT_FALSE(decode_if_known(R"({"version":1,"type":"novelty"})"));
  EXPECT_FALSE(decode_if_known(R"({"version":1,"type":"event","change":"checkpointed"})"));
  const auto failure =
      decode_if_known(R"({"version":1,"type":"failure","cause":"odd","text":"no"})");
  EXPECT_EQ(std::get<Failure>(failure.value()).cause, Cause::refused);
  EXPECT_THROW(decode_if_known(R"({"version":1,"type":"posted","apid":"seven"})"), Error);
}

TEST(Messages, BracketsInTextAreNotNesting) {
  const std::string path = "\\\"" + std::string(100, '[');
  EXPECT_EQ(std::get<ListParameters>(decode_request(encode_request(ListParameters{path}))).path,
            path);
}

TEST(Messages, AnythingElseIsAnError) {
  for (const char* fields :
       {R"("type":"signal","apid":-1)", R"("type":"signal","signal":1e99)",
        R"("type":"signal","signal":4294967296)", R"("type":"migrate","nodes":"0-9999999")",
        R"("type":"command","order":"explode")",
        R"("type":"query_trace","back":9223372036854775807)", R"("type":"done")", R"("type":7)"}) {
    EXPECT_THROW(decode_request(fmt::format(R"({{"version":1,{}}})", fields)), Error) << fields;
  }
  EXPECT_THROW(decode_request(std::string(100'000, '[')), Error);
  EXPECT_THAT([] { decode_request(R"({"version":2,"type":"wake"})"); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("protocol 2")));
}

}  // namespace
}  // namespace psched::protocol

#include <gmock/gmock.h>

#include "error_of.h"
#include "psched/criu/criu.h"
#include "psched/criu/protobuf.h"

namespace psched::criu {
namespace {

using namespace std::string_literals;

// A varint of 300, a 64-bit field, a text, and a 32-bit field.
const std::string kEncoded = "\x08\xac\x02\x11"s + "12345678" + "\x1a\x02hi\x25" + "1234";

TEST(Protobuf, WhatIsNotEditedIsWrittenBackAsItWas) {
  Message message(kEncoded);
  EXPECT_EQ(message.number(1), 300U);
  EXPECT_EQ(message.number(9), 0U);
  EXPECT_EQ(message.encoded(), kEncoded);
  EXPECT_EQ(message.erase(3).set(1, 1).encoded().size(), kEncoded.size() - 5);
  EXPECT_EQ(Message(message.set(3, "other").encoded()).text(3), "other");
}

TEST(Protobuf, AMessageThatIsCutShortIsRefused) {
  for (const std::size_t size : {1, 2, 8, 13, 15, 20})
    EXPECT_NE(error_of([&] { Message(kEncoded.substr(0, size)); }), "no error") << size;
}

TEST(Criu, ItsComplaintsAreFoundInItsLog) {
  EXPECT_EQ(complaints_in("Warn  (a.c:1): odd\n"
                          "Error (util.c:2): exited, status=1\n"
                          "(00.1) Error (b.c:3): Can't write: No space left on device\n"
                          "Error (c.c:4): Dumping FAILED.\n"),
            "Can't write: No space left on device; Dumping FAILED.");
  EXPECT_EQ(complaints_in(""), "it gave no reason");
}

}  // namespace
}  // namespace psched::criu

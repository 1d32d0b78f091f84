#include "psched/daemon/storage/app_record.h"

#include <gmock/gmock.h>

#include "kernel_iface/backend.h"
#include "psched/protocol/json_codec.h"

namespace psched::daemon {
namespace {

// Version 1 is what the first release wrote.
TEST(AppRecords, Version1IsReadAndWrittenWithEveryKey) {
  const std::string text = kernel::read_file(PSCHED_SOURCE_DIR "/tests/fixtures/app-record-1.json");
  const auto record = protocol::from_json_text<AppRecord>(text);
  check_record(record);
  EXPECT_EQ(record.version, 4);
  EXPECT_TRUE(record.needs_rebind && record.suspension.administrator);
  EXPECT_EQ(record.termination_reason, "a reason");

  const protocol::Json written = protocol::to_json_value(record);
  for (const auto& change : protocol::Json::diff(protocol::parse_object(text), written)) {
    EXPECT_EQ(change.at("op"), "add") << change;
  }
}

TEST(AppRecords, Version1OfTheDaemonsCgroupsIsReadAndWritten) {
  const std::string text = R"({"lodging":"/a/psched.leaf","trees":["/a/psched.1"]})";
  const auto trees = protocol::from_json_text<kernel::CgroupTrees>(text);
  EXPECT_EQ(trees.own_leaf, "/a/psched.leaf");
  EXPECT_EQ(protocol::to_json_text(trees),
            R"({"lodging":"/a/psched.leaf","outside":[],"trees":["/a/psched.1"]})");
}

}  // namespace
}  // namespace psched::daemon

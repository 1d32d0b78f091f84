#include "psched/daemon/storage/app_record.h"

#include <gmock/gmock.h>

#include "kernel_iface/backend.h"
#include "psched/daemon/checkpoint/image_store.h"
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
    // Those limits are on the apteam's parent group already, which is removed by its name.
    if (change.at("path") == "/team/carried") continue;
    EXPECT_EQ(change.at("op"), "add") << change;
  }
}

TEST(AppRecords, Version1BesideAnImageIsRead) {
  const AppRecord record = decode_stored_record(
      kernel::read_file(PSCHED_SOURCE_DIR "/tests/fixtures/image-1/application.json"));
  EXPECT_EQ(record.task.value().job, Apid{1});
  EXPECT_EQ(record.checkpoint.stored, RestartWhen::on_request);
  EXPECT_EQ(record.checkpoint.links.value().reports, 11);
  const Image& image = record.checkpoint.image.value();
  EXPECT_EQ(std::tie(image.number, image.size, image.memory),
            std::tuple(1U, 14'101'932U, 315'392U));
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

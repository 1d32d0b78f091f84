#include "psched/daemon/storage/archive.h"

#include <gmock/gmock.h>

#include <filesystem>

#include "kernel_iface/descriptor.h"
#include "scratch.h"

namespace psched::daemon {
namespace {

TEST(Archive, KeepsOnlyTheNewestAccountsWhileItCannotWrite) {
  constexpr std::uint64_t kEnded = 25'000;
  const Scratch scratch;
  const protocol::RunDirectory directory(scratch.file("run"));
  std::filesystem::create_directories(directory.database());
  EventLoop loop;
  const AppJournal journal(directory);
  std::optional<Archive> archive(std::in_place, loop, directory.database(), journal);
  for (std::uint64_t apid = 1; apid <= kEnded; ++apid) {
    AppRecord record{.posting = {.apid = Apid(apid)}};
    if (apid > kEnded - 1000) archive->save(record);
    archive->add(protocol::Account{.apid = Apid(apid)});
  }
  archive->save({}, [&](const std::string& /*problem*/) { loop.stop(); });
  loop.run();
  EXPECT_EQ(kernel::list_directory(directory.apteams()).size(), 500U);

  std::filesystem::remove(directory.database());
  archive.reset();
  const auto history = db::Database(directory.database()).history({}, kEnded);
  EXPECT_THAT(history.size(), testing::AllOf(testing::Ge(9000U), testing::Le(10'000U)));
  EXPECT_EQ(history.back().apid, Apid(kEnded));
  EXPECT_THAT(kernel::list_directory(directory.apteams()), testing::IsEmpty());
}

}  // namespace
}  // namespace psched::daemon

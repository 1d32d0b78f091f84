#include "psched/store/database.h"

#include <gmock/gmock.h>

#include <fstream>

#include "kernel_iface/descriptor.h"
#include "scratch.h"

namespace psched::store {
namespace {

using testing::ElementsAre;

WallTime second(int count) { return WallTime(std::chrono::seconds(count)); }

std::vector<std::uint64_t> apids(const Database& database, const protocol::HistoryFilter& filter,
                                 unsigned most = 99) {
  std::vector<std::uint64_t> found;
  for (const auto& account : database.history(filter, most)) found.push_back(number(account.apid));
  return found;
}

TEST(Database, HistoryIsFilteredPagedAndPruned) {
  const Scratch scratch;
  Database database(scratch.file("db"));
  database.write(
      {.accounts = {
           {.apid = Apid{1}, .uid = 7, .user = "ann", .posted = second(0), .ended = second(10)},
           {.apid = Apid{2}, .uid = 8, .user = "bob", .posted = second(5), .ended = second(20)},
           {.apid = Apid{3}, .uid = 7, .user = "ann", .posted = second(30), .ended = second(40)}}});
  EXPECT_THAT(apids(database, {.user = "ann"}), ElementsAre(1, 3));
  EXPECT_THAT(apids(database, {.user = "8"}), ElementsAre(2));
  EXPECT_THAT(apids(database, {.since = second(15), .until = second(25)}), ElementsAre(2));
  EXPECT_THAT(apids(database, {.after = Apid{1}}, 1), ElementsAre(2));
  database.write({.prune_before = second(15)});
  EXPECT_THAT(apids(database, {}), ElementsAre(2, 3));
}

TEST(Database, TheLastApidNeverGoesBack) {
  const Scratch scratch;
  Database(scratch.file("db")).write({.last_apid = Apid{9}});
  Database(scratch.file("db")).write({.last_apid = Apid{4}});
  EXPECT_EQ(Database(scratch.file("db")).last_apid(), Apid{9});
}

// Every later release has to pass this too, with the fixture as it is.
TEST(Database, OneOfSchemaVersion1OpensWhole) {
  const Scratch scratch;
  Sqlite(scratch.file("db"))
      .execute(kernel::read_file(PSCHED_SOURCE_DIR "/tests/fixtures/database-1.sql"));
  const Database database(scratch.file("db"));
  EXPECT_EQ(database.last_apid(), Apid{12});
  const PersistentState state = database.persistent_state();
  EXPECT_EQ(state.overrides.at(0).value, "50");
  EXPECT_EQ(state.nodes.at(1).state, gang::NodeState::admindown);
  EXPECT_EQ(state.reservations.at(ResId{11}).places.at(0).cpus, std::vector<Cpu>{2});
  EXPECT_EQ(state.bookings.at(ResId{12}).end, second(2000));
  const protocol::Account account = database.history({}, 9).at(0);
  EXPECT_EQ(account.command, "solver");
  EXPECT_TRUE(account.cpus == CpuSet::range(0, 3));
  EXPECT_EQ(account.started, second(101));
  EXPECT_EQ(account.time_limit, std::nullopt);
  EXPECT_EQ(account.peak_memory, 5 * kGiB);
  EXPECT_EQ(account.status, 3);
}

TEST(Database, RubbishIsToldFromPassingTrouble) {
  const Scratch scratch;
  std::ofstream(scratch.file("db")) << std::string(5000, 'x');
  EXPECT_THROW(Database(scratch.file("db")), Damaged);
  EXPECT_THAT(
      [&] { Database(scratch.file("no/such/folder")); },
      testing::Throws<Error>(testing::Not(testing::WhenDynamicCastTo<const Damaged&>(testing::_))));
}

}  // namespace
}  // namespace psched::store

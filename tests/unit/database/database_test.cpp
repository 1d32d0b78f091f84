#include "psched/database/database.h"

#include <gmock/gmock.h>

#include <fstream>

#include "kernel_iface/descriptor.h"
#include "scratch.h"

namespace psched::db {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;

WallTime second(int count) { return WallTime(std::chrono::seconds(count)); }

std::vector<std::uint64_t> apids(const Database& database, const protocol::HistoryFilter& filter,
                                 unsigned most = 99) {
  std::vector<std::uint64_t> found;
  for (const auto& account : database.history(filter, most)) found.push_back(number(account.apid));
  return found;
}

std::vector<std::uint64_t> serials(const Database& database, const protocol::QueryAudit& query,
                                   unsigned most = 99) {
  std::vector<std::uint64_t> found;
  for (const auto& entry : database.audit(query, most)) found.push_back(entry.serial);
  return found;
}

std::string from_fixture(const Scratch& scratch, int version) {
  std::string path = scratch.file(fmt::format("db{}", version));
  Sqlite(path).execute(
      kernel::read_file(fmt::format(PSCHED_SOURCE_DIR "/tests/fixtures/database-{}.sql", version)));
  return path;
}

std::string layout_of(const std::string& path) {
  const Sqlite sqlite(path);
  Statement row = sqlite.prepare(
      "SELECT m.name || ' ' || ifnull(c.name || c.type || c.[notnull] || c.pk, '') FROM"
      " sqlite_master m LEFT JOIN pragma_table_info(m.name) c ORDER BY m.name, c.cid");
  std::string text = std::to_string(schema_version(sqlite));
  while (row.step()) text += '\n' + row.text(0);
  return text;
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
  EXPECT_THAT(apids(database, {.apid = Apid{2}}), ElementsAre(2));
  EXPECT_THAT(apids(database, {.after = Apid{2}, .apid = Apid{2}}), ElementsAre());
  database.write({.prune_before = second(15)});
  EXPECT_THAT(apids(database, {}), ElementsAre(2, 3));
}

TEST(Database, TheAuditTrailIsFilteredPagedAndPruned) {
  const Scratch scratch;
  Database database(scratch.file("db"));
  database.write({.audit = {{0, second(10), 0, "root (logged in as bob)", "a", "", Apid{4}, "ann"},
                            {0, second(20), 8, "bob", "b"},
                            {0, second(30), 9, "bobby", "c", "", Apid{5}, "bobby"}}});
  EXPECT_THAT(serials(database, {{.user = "bob"}}), ElementsAre(1, 2));
  for (const char* user : {"root", "0", "ann"}) {
    EXPECT_THAT(serials(database, {{.user = user}}), ElementsAre(1)) << user;
  }
  EXPECT_THAT(serials(database, {{.user = "%"}}), ElementsAre());
  EXPECT_THAT(serials(database, {{.apid = Apid{5}}}), ElementsAre(3));
  EXPECT_THAT(serials(database, {{.since = second(15), .until = second(25)}}), ElementsAre(2));
  EXPECT_THAT(serials(database, {.after = 1}, 1), ElementsAre(2));
  database.write({.prune_before = second(99)});
  database.write({.audit = {{.when = second(100)}}});
  EXPECT_THAT(serials(database, {}), ElementsAre(4));
}

TEST(Database, PastUseIsReplacedWhole) {
  const Scratch scratch;
  Database database(scratch.file("db"));
  EXPECT_TRUE(database.past_use().cpu_seconds.empty());
  database.write({.past_use = PastUse{second(1), {{7, 1.5}}}});
  database.write({.past_use = PastUse{second(2), {{8, 2.5}}}});
  database.write({});
  EXPECT_EQ(database.past_use().as_of, second(2));
  EXPECT_THAT(database.past_use().cpu_seconds, ElementsAre(FieldsAre(8, 2.5)));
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
  const Database database(from_fixture(scratch, 1));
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
  EXPECT_EQ(account.group, "");
  EXPECT_EQ(account.reserved_seconds, std::nullopt);
  EXPECT_EQ(database.usage({{second(0), second(999)}}, {}).rows.at(0).reserved_seconds, 4 * 30);
}

// Likewise.
TEST(Database, OneOfSchemaVersion2OpensWhole) {
  const Scratch scratch;
  const Database database(from_fixture(scratch, 2));
  EXPECT_EQ(database.persistent_state().drains.at(1).reason, "bad memory");
  EXPECT_EQ(database.past_use().cpu_seconds.at(1000), 130.5);
  const protocol::Account account = database.history({}, 9).at(1);
  EXPECT_EQ(account.group, "staff");
  EXPECT_EQ(account.reserved_seconds, 80.5);
  EXPECT_THAT(database.audit({}, 9).at(1),
              FieldsAre(2, second(180), 0, "root (logged in as bob)", "signalled application 11",
                        "it swaps", Apid{11}, "ann"));
  EXPECT_EQ(database.usage({{second(0), second(9999)}}, {}).rows.at(2).outside_seconds, 42.5);
}

// Likewise.
TEST(Database, OneOfSchemaVersion3OpensWhole) {
  const Scratch scratch;
  const Database database(from_fixture(scratch, 3));
  EXPECT_EQ(database.persistent_state().gpu_drains.at("GPU-c").reason, "Xid 79");
  const protocol::Account account = database.history({}, 9).at(1);
  EXPECT_THAT(account.gpus, testing::ElementsAre("GPU-a", "GPU-b"));
  EXPECT_EQ(account.gpu_seconds, 40.25);
}

TEST(Database, NewAndMigratedOnesHaveTheNewestFixturesLayout) {
  const Scratch scratch;
  const std::string wanted = layout_of(from_fixture(scratch, Database::kSchemaVersion));
  for (const std::string& path :
       {scratch.file("new"), from_fixture(scratch, 1), from_fixture(scratch, 2)}) {
    Database(path).write({});
    EXPECT_EQ(layout_of(path), wanted);
  }
}

TEST(Database, AFailedMigrationChangesNothingAndAloneNeedsNone) {
  const Scratch scratch;
  const std::string path = from_fixture(scratch, 1);
  Sqlite(path).execute("CREATE TABLE outside (in_the_way)");
  const std::string before = layout_of(path);
  EXPECT_THROW(Database{path}, Error);
  {
    const Database alone(path, /*alone=*/true);
    EXPECT_EQ(alone.last_apid(), Apid{12});
    EXPECT_EQ(alone.persistent_state().overrides.at(0).value, "50");
    EXPECT_TRUE(alone.past_use().cpu_seconds.empty());
  }
  EXPECT_EQ(layout_of(path), before);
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
}  // namespace psched::db

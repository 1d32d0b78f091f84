#include "pbsif/job_table.h"

#include <gmock/gmock.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>

#include "config/error.h"

namespace psched::pbsif {
namespace {

AllocationTable two_jobs() {
  AllocationTable table;
  table["5.sdb"] = {.interactive = true,
                    .domain = limits::Domain::IC,
                    .published = Time(Duration(77)),
                    .sessions = {{10, 100, 7}, {11, 0, 0, Step{"5.1", 3, true}}},
                    .owner = 4001,
                    .marks = {99, (std::uint64_t{1} << 60U) - 1},
                    .ncpus = 6,
                    .pending = Pending::resume};
  table["5.sdb"].resources.add("mppe=4,mppnodes=\"1,2\"");
  table["6[1].sdb"] = {};
  return table;
}

TEST(AllocationTable, ReadsBackWhatWasWritten) {
  const AllocationTable table = decode_table(encode_table(two_jobs()));
  ASSERT_EQ(table.size(), 2U);
  const Allocation& job = table.at("5.sdb");
  EXPECT_TRUE(job.interactive);
  EXPECT_EQ(job.domain, limits::Domain::IC);
  EXPECT_EQ(job.published, Time(Duration(77)));
  EXPECT_EQ(job.sessions, two_jobs().at("5.sdb").sessions);
  EXPECT_EQ(job.resources.list(), "mppe=4,mppnodes=\"1,2\"");
  EXPECT_EQ(job.owner, 4001U);
  EXPECT_EQ(job.marks, two_jobs().at("5.sdb").marks);
  EXPECT_EQ(job.ncpus, 6U);
  EXPECT_EQ(job.pending, Pending::resume);
  EXPECT_EQ(table.at("6[1].sdb").owner, std::nullopt);
}

// Every later release has to pass this too, with the fixture as it is.
TEST(AllocationTable, ReadsVersion1Whole) {
  std::ifstream file(PSCHED_SOURCE_DIR "/tests/fixtures/jobs-1");
  const std::string bytes(std::istreambuf_iterator<char>(file), {});
  AllocationTable expected;
  expected["5.sdb"] = {.published = Time(Duration(799426027)),
                       .sessions = {{10376, 79919, 11}, {10377, 79920, 13}}};
  expected["5.sdb"].resources.add("mppe=4,pmppmem=1gb,mppnodes=\"1,2\"");
  expected["6[1].sdb"] = {.interactive = true,
                          .domain = limits::Domain::IC,
                          .published = Time(Duration(799433070)),
                          .sessions = {{10378, 79920, 12}}};
  EXPECT_EQ(encode_table(decode_table(bytes)), encode_table(expected));
}

TEST(AllocationTable, DecodingTheChangesGivesTheSameAsDecodingAll) {
  AllocationTable later = two_jobs();
  later["5.sdb"].ncpus = 1;
  later["5"] = later["7.sdb"] = {};
  later.erase("6[1].sdb");
  AllocationTable table = two_jobs();
  decode_changes(table, encode_table(two_jobs()), encode_table(later));
  EXPECT_EQ(encode_table(table), encode_table(later));
}

TEST(AllocationTable, AStepIsNamedByItsJobsNumberAndItsOwn) {
  EXPECT_EQ(slurm_job_of("17.0", "17"), 17U);
  for (const char* step : {"", "17", "17.", "17.x", "17.0.0", "1.0", "170.0", "17.0:1"}) {
    EXPECT_EQ(slurm_job_of(step, "17"), std::nullopt) << step;
  }
  EXPECT_EQ(slurm_job_of("5.sdb.0", "5.sdb"), std::nullopt);
}

TEST(AllocationTable, NoticesEveryCutAndEveryChangedByte) {
  const std::string whole = encode_table(two_jobs());
  for (std::size_t at = 0; at < whole.size(); ++at) {
    EXPECT_THROW(decode_table(whole.substr(0, at)), Error) << at;
    std::string changed = whole;
    changed[at] ^= 1;
    EXPECT_THROW(decode_table(changed), Error) << at;
  }
  EXPECT_THAT([] { decode_table("psched-jobs 3 0\n"); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("version 3")));
}

TEST(Session, IsToldFromALaterOneWithItsId) {
  const Session published{10, 100, 7};
  EXPECT_TRUE(published.continues_as({10, 100, 7}));
  EXPECT_TRUE(published.continues_as({10, 0, 7}));
  EXPECT_FALSE(published.continues_as({10, 200, 0}));
  EXPECT_FALSE(published.continues_as({10, 0, 8}));
  EXPECT_FALSE((Session{10, 0, 0}.continues_as({10, 200, 0})));
}

class JobTableFile : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_NE(mkdtemp(directory_.data()), nullptr);
    path_ = directory_ + "/jobs";
  }
  void TearDown() override { std::filesystem::remove_all(directory_); }

  std::optional<std::string> add(const std::string& id) const {
    return update_table(path_, [&](AllocationTable& table) { table[id] = {}; });
  }

  std::string directory_ = testing::TempDir() + "psched-jobs.XXXXXX";
  std::string path_;
};

TEST_F(JobTableFile, AReaderSeesEachChange) {
  AllocationReader reader(path_);
  EXPECT_TRUE(reader.read().empty());
  for (int round = 100; round < 150; ++round) {
    for (const int id : {round + 100, round}) {
      update_table(path_, [&](AllocationTable& table) { table = {{std::to_string(id), {}}}; });
    }
    EXPECT_TRUE(reader.read().contains(std::to_string(round)));
  }
  EXPECT_EQ(reader.problem(), "");
}

TEST_F(JobTableFile, AWriterKilledUnderTheLockBlocksNobody) {
  add("1");
  EXPECT_EXIT(update_table(path_, [](AllocationTable&) { raise(SIGKILL); }),
              testing::KilledBySignal(SIGKILL), "");
  std::ofstream(path_ + ".new") << "psched-jobs 1 half";
  EXPECT_EQ(add("2"), std::nullopt);
  EXPECT_EQ(AllocationReader(path_).read().size(), 2U);
}

TEST_F(JobTableFile, DamageLeavesTheLastTableAndIsSetAsideByTheNextWriter) {
  add("1");
  AllocationReader reader(path_);
  reader.read();
  std::ofstream(path_) << "rubbish";
  EXPECT_TRUE(reader.read().contains("1"));
  EXPECT_THAT(reader.problem(), testing::HasSubstr("damaged"));

  EXPECT_THAT(add("2").value_or(""), testing::HasSubstr("jobs.damaged"));
  EXPECT_TRUE(reader.read().contains("2"));
  EXPECT_EQ(reader.problem(), "");
}

TEST_F(JobTableFile, TrustsNothingButAFileThatOnlyItsOwnerCanWrite) {
  add("1");
  ASSERT_EQ(chmod(path_.c_str(), 0666), 0);
  AllocationReader reader(path_);
  EXPECT_TRUE(reader.read().empty());
  EXPECT_THAT(reader.problem(), testing::HasSubstr("could have written"));

  ASSERT_EQ(unlink(path_.c_str()), 0);
  ASSERT_EQ(mkfifo(path_.c_str(), 0600), 0);
  EXPECT_TRUE(reader.read().empty());
  EXPECT_THAT(reader.problem(), testing::HasSubstr("damaged"));
}

}  // namespace
}  // namespace psched::pbsif

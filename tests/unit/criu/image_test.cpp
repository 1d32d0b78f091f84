// The fixture is an image of format 1, as psched 0.1.0 and CRIU 3.17 wrote it for a detached job: a
// shell in mid-sleep. It has the files that psched reads, and not the memory. Every later release
// has to pass this too, with the fixture as it is.

#include <fcntl.h>
#include <gmock/gmock.h>

#include <filesystem>

#include "kernel_iface/descriptor.h"
#include "psched/criu/file_table.h"
#include "scratch.h"

namespace psched::criu {
namespace {

constexpr const char* kImage = PSCHED_SOURCE_DIR "/tests/fixtures/image-1/1";

Manifest manifest_of_fixture() {
  return decode_manifest(kernel::read_file(std::string(kImage) + "/psched.json"));
}

TEST(ImageOfFormat1, ItsManifestIsRead) {
  const Manifest manifest = manifest_of_fixture();
  EXPECT_EQ(manifest.owner.uid, 61001U);
  EXPECT_EQ(manifest.shepherd, 237);
  EXPECT_THAT(manifest.pes, testing::ElementsAre(238));
  EXPECT_THAT(manifest.places.at(0).cpus, testing::ElementsAre(5));
  EXPECT_TRUE(manifest.processes.at(2).pins.at(251) == CpuSet{5});
  EXPECT_EQ(manifest.mapped.at(17).size, 125'640U);
  ASSERT_EQ(manifest.streams.size(), 3);
  EXPECT_TRUE(is_output(manifest.streams[0], manifest));
  EXPECT_FALSE(manifest.streams[0].extent) << "nothing says how far its output may be cut back";
  EXPECT_EQ(manifest.streams[1].kind, StreamKind::orders);
  EXPECT_EQ(manifest.streams[2].kind, StreamKind::reports);
}

TEST(ImageOfFormat1, ItsFilesAreFoundAndRedirected) {
  const Manifest manifest = manifest_of_fixture();
  const FileTable table(kImage, manifest.streams);
  const auto file = [&](FileId id) {
    const auto found = std::ranges::find(table.named(), id, &NamedFile::id);
    return found == table.named().end() ? NamedFile{} : *found;
  };
  const NamedFile output = file(table.id_of_stream(0));
  EXPECT_EQ(output.path, manifest.directory + "/psched-1.out");
  EXPECT_EQ(output.flags & (O_ACCMODE | O_APPEND), O_WRONLY | O_APPEND);
  EXPECT_EQ(file(17).path, "/usr/bin/dash");
  for (const auto& [id, stamp] : manifest.mapped) EXPECT_TRUE(file(id).mapped) << id;

  const Scratch scratch;
  const std::string edited = scratch.file("edited");
  std::filesystem::create_directory(edited);
  table.write(edited);
  EXPECT_THAT(kernel::read_file(edited + "/files.img"),
              testing::AllOf(testing::HasSubstr(FileTable::key(edited, 17)),
                             testing::Not(testing::HasSubstr("/usr/bin/dash"))));
}

}  // namespace
}  // namespace psched::criu

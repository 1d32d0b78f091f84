#include "psched/protocol/status_file.h"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>

#include "config/error.h"
#include "kernel_iface/descriptor.h"
#include "scratch.h"

namespace psched::protocol {
namespace {

// Every part of it can be told from its number, so a torn copy shows.
gang::Snapshot edition(std::uint64_t count) {
  gang::Snapshot snapshot{.last_apid = Apid{count}};
  snapshot.posted.resize(count % 97, {.apid = Apid{count}, .user = std::to_string(count)});
  return snapshot;
}

bool is_whole(const gang::Snapshot& snapshot) {
  const std::uint64_t count = number(snapshot.last_apid);
  return snapshot.posted.size() == count % 97 &&
         std::ranges::all_of(snapshot.posted, [&](const gang::AppStatus& app) {
           return number(app.apid) == count && app.user == std::to_string(count);
         });
}

// Publishes without pause until it is killed. Returns once the file is there.
pid_t start_writer(const std::string& path) {
  auto ready = kernel::Pipe::open();
  const pid_t pid = fork();
  if (pid == 0) {
    StatusWriter<gang::Snapshot> writer(path, edition(0));
    ready.write.close();
    for (std::uint64_t count = 1;; ++count) writer.publish(edition(count));
  }
  ready.write.close();
  kernel::read_all(ready.read.get());
  return pid;
}

TEST(StatusFile, ReadersSeeOnlyWholeSnapshotsAlsoOfAWriterKilledMidway) {
  const Scratch scratch;
  std::optional<StatusReader<gang::Snapshot>> reader;
  for (int round = 0; round < 10; ++round) {
    const pid_t writer = start_writer(scratch.file("status"));
    // The one reader follows each new writer's file.
    if (!reader) reader.emplace(scratch.file("status"));
    bool whole = true;
    for (int reads = 0; reads < 50 || number(reader->read().last_apid) < 20; ++reads) {
      whole = whole && is_whole(reader->read()) && !reader->stale();
    }
    kill(writer, SIGKILL);
    waitpid(writer, nullptr, 0);
    ASSERT_TRUE(whole);
    ASSERT_TRUE(is_whole(reader->read()));
    ASSERT_TRUE(reader->stale());
  }
}

TEST(StatusFile, AnotherLayoutOrNoFileIsRefused) {
  const Scratch scratch;
  const StatusWriter<gang::Capacity> other(scratch.file("other"), {});
  std::ofstream(scratch.file("short")) << "psched1";
  for (const char* name : {"other", "short", "missing"}) {
    EXPECT_THROW(StatusReader<gang::Snapshot>(scratch.file(name)), Error) << name;
  }
}

}  // namespace
}  // namespace psched::protocol

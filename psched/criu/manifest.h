// psched's own file in an image: who wrote it, and all that a restore needs which CRIU does not
// keep. Its pids are those that the processes see themselves, which a restore does not change.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "gang/api/request.h"
#include "kernel_iface/self_identity.h"

namespace psched::criu {

// What stands in for a stream once its aprun is gone: a new link, /dev/null, the job's output, a
// socket whose peer has hung up, or the file at the same path.
PSCHED_ENUM(StreamKind, orders, reports, input, output, socket, file);

// An open file that the application shares with a process outside it.
struct Stream {
  struct Use {
    pid_t pid = 0;
    int fd = 0;
    PSCHED_FIELDS(pid, fd)
  };

  // A file as it was when the application was frozen.
  struct Extent {
    std::uint64_t inode = 0;
    Bytes size = 0;
    PSCHED_FIELDS(inode, size)
  };

  StreamKind kind = StreamKind::output;
  std::string external;  // As CRIU's --external names it; empty for a pipe.
  std::string path;      // Of a file.
  std::vector<Use> uses;
  std::optional<Extent> extent;
  PSCHED_FIELDS(kind, external, path, uses, extent)
};

struct SavedProcess {
  pid_t pid = 0;
  std::optional<unsigned> pe;
  Duration cpu_time{};
  std::map<pid_t, CpuSet> pins;  // By thread.
  PSCHED_FIELDS(pid, pe, cpu_time, pins)
};

// What tells one version of a file from another.
struct FileStamp {
  Bytes size = 0;
  std::int64_t modified = 0;  // In nanoseconds.

  bool operator==(const FileStamp&) const = default;
  PSCHED_FIELDS(size, modified)
};

struct Manifest {
  static constexpr unsigned kFormat = 1;

  unsigned format = kFormat;
  std::string psched;
  std::string criu;
  std::string kernel;
  WallTime taken;

  kernel::Identity owner;
  std::string directory;
  Bytes memory = 0;
  pid_t shepherd = 0;
  std::vector<pid_t> pes;
  gang::Places places;
  std::vector<SavedProcess> processes;
  std::vector<Stream> streams;
  // By CRIU's id: the files that are mapped but never written, such as programs and libraries.
  std::map<std::uint32_t, FileStamp> mapped;
  PSCHED_FIELDS(format, psched, criu, kernel, taken, owner, directory, memory, shepherd, pes,
                places, processes, streams, mapped)
};

// Whether it is the standard output or error that the application was started with.
bool is_output(const Stream& stream, const Manifest& manifest);

void write_manifest(const std::string& image, const Manifest& manifest);
// Throws if a later release wrote it.
Manifest decode_manifest(std::string_view text);
// The same, and if anyone but root could have changed the image.
Manifest read_manifest(const std::string& image);

}  // namespace psched::criu

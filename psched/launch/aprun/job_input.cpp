#include "psched/launch/aprun/job_input.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "config/error.h"
#include "config/spelling.h"
#include "kernel_iface/process.h"
#include "psched/launch/common/warn.h"
#include "psched/protocol/messages.h"

namespace psched::launch {
namespace {

constexpr Bytes kLargestCopiedFile = 64 * kKiB;
// ssh, and many a library, leave a command's input open and send nothing.
constexpr int kMillisecondsForFirstInput = 1000;
constexpr std::string_view kWayOut = "give it a file with <FILE, or nothing with </dev/null";

bool is_our_input(const std::string& path) {
  struct stat ours {};
  struct stat other {};
  return fstat(STDIN_FILENO, &ours) == 0 && stat(path.c_str(), &other) == 0 &&
         ours.st_dev == other.st_dev && ours.st_ino == other.st_ino;
}

bool is_inherited() { return is_our_input(fmt::format("/proc/{}/fd/0", getppid())); }

// Whether a command of our pipeline, or of a <(...), writes it. That one may take its time.
bool has_producer() {
  return std::ranges::any_of(kernel::descendants(getppid()), [](pid_t pid) {
    return pid != getpid() && is_our_input(fmt::format("/proc/{}/fd/1", pid));
  });
}

int input_events(int timeout_ms) {
  pollfd input{.fd = STDIN_FILENO, .events = POLLIN};
  TEMP_FAILURE_RETRY(poll(&input, 1, timeout_ms));
  return input.revents;
}

std::string read_stream() {
  std::string content;
  std::array<char, 65536> block;
  while (content.size() <= protocol::kMaxRequestBytes) {
    input_events(-1);  // It may be non-blocking.
    const ssize_t got = read(STDIN_FILENO, block.data(), block.size());
    if (got == 0) return content;
    if (got > 0) content.append(block.data(), got);
    if (got < 0 && errno != EAGAIN && errno != EINTR) throw_errno("cannot read standard input");
  }
  throw Error("a job cannot keep more than {} from a pipe; {}",
              describe_size(protocol::kMaxRequestBytes), kWayOut);
}

void leave_to_script() {
  warn(fmt::format("the job does not get the rest of this script's own input; {}", kWayOut));
}

// A pipe can be copied without being emptied, but only as far as it has been written.
void copy_inherited_stream(protocol::JobSpec& spec) {
  const bool is_complete = (input_events(0) & POLLHUP) != 0;
  int waiting = 0;
  if (ioctl(STDIN_FILENO, FIONREAD, &waiting) != 0 || waiting == 0) return;
  auto copy = kernel::Pipe::open();
  if (!is_complete || tee(STDIN_FILENO, copy.write.get(), waiting, SPLICE_F_NONBLOCK) != waiting)
    return leave_to_script();
  copy.write.close();
  spec.input_copy = kernel::read_all(copy.read.get()).value();
}

void take_stream(protocol::JobSpec& spec, InputWanted wanted) {
  if (is_inherited()) return copy_inherited_stream(spec);
  // In this order, since a producer that has just ended leaves the pipe ready. One that has just
  // been forked may not have the pipe as its output yet.
  if (has_producer() ||
      input_events(wanted == InputWanted::any ? kMillisecondsForFirstInput : 0) != 0 ||
      has_producer() || input_events(0) != 0) {
    spec.input_copy = read_stream();
  } else if (wanted == InputWanted::any) {
    warn(fmt::format("nothing has come on standard input, so the job gets none; {}", kWayOut));
  }
}

// False, with no copy made, if it is too large. The size of a file in /proc says nothing.
bool copy_file(protocol::JobSpec& spec, off_t offset) {
  std::string content(kLargestCopiedFile + 1, '\0');
  std::size_t size = 0;
  while (size < content.size()) {
    const ssize_t got = pread(STDIN_FILENO, &content[size], content.size() - size,
                              offset + static_cast<off_t>(size));
    if (got < 0) throw_errno("cannot read standard input");
    if (got == 0) break;
    size += got;
  }
  if (size <= kLargestCopiedFile) spec.input_copy = content.substr(0, size);
  return size <= kLargestCopiedFile;
}

void take_file(protocol::JobSpec& spec, bool is_regular) {
  const off_t offset = std::max<off_t>(lseek(STDIN_FILENO, 0, SEEK_CUR), 0);
  if (is_regular && copy_file(spec, offset)) return;
  if (offset > 0 && is_inherited()) return leave_to_script();
  const std::string path = std::filesystem::read_symlink("/proc/self/fd/0");
  if (is_our_input(path) && access(path.c_str(), R_OK) == 0) {
    spec.input = protocol::literal_pattern(path);
    spec.input_offset = offset;
  } else if (is_inherited()) {
    leave_to_script();
  } else {
    spec.input_copy = read_stream();
  }
}

}  // namespace

void take_input(protocol::JobSpec& spec, InputWanted wanted) {
  struct stat input {};
  // nohup leaves one that cannot be read.
  if (fstat(STDIN_FILENO, &input) != 0 || (fcntl(STDIN_FILENO, F_GETFL) & O_ACCMODE) == O_WRONLY ||
      isatty(STDIN_FILENO) != 0 || is_our_input("/dev/null") ||
      (wanted == InputWanted::redirected && is_inherited())) {
    return;
  }
  if (S_ISFIFO(input.st_mode) || S_ISSOCK(input.st_mode)) return take_stream(spec, wanted);
  take_file(spec, S_ISREG(input.st_mode));
}

void open_input(const protocol::JobSpec& spec, const protocol::PatternValues& task) {
  kernel::Descriptor input;
  if (!spec.input.empty()) {
    input = kernel::Descriptor::open(expand_pattern(spec.input, task), O_RDONLY | O_NOCTTY);
  } else if (!spec.input_copy.empty()) {
    input = kernel::Descriptor(memfd_create("input", MFD_CLOEXEC));
    if (!input || !kernel::write_all(input.get(), spec.input_copy))
      throw_errno("cannot keep the job's input");
  } else {
    return;
  }
  lseek(input.get(), static_cast<off_t>(spec.input_offset), SEEK_SET);
  dup2(input.get(), STDIN_FILENO);
}

}  // namespace psched::launch

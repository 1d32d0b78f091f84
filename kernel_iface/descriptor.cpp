#include "kernel_iface/descriptor.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <memory>

#include "config/error.h"
#include "config/spelling.h"

namespace psched::kernel {
namespace {

const dev_t kNullDevice = makedev(1, 3);

void await_writer(const Descriptor& pipe, const std::string& path) {
  constexpr int kPatienceMs = 3000;
  pollfd watched{.fd = pipe.get(), .events = POLLIN};
  if (TEMP_FAILURE_RETRY(poll(&watched, 1, kPatienceMs)) == 0) {
    throw Error("{} is a pipe that nothing writes to; name a plain file", path);
  }
  fcntl(pipe.get(), F_SETFL, 0);
}

}  // namespace

Descriptor Descriptor::open(const std::string& path, int flags, mode_t mode) {
  Descriptor file(::open(path.c_str(), flags | O_CLOEXEC, mode));
  if (!file) throw_errno("cannot open {}", path);
  return file;
}

void Descriptor::close() {
  if (fd_ < 0) return;
  // A caller may be about to report why something else failed.
  const int cause = errno;
  ::close(release());
  errno = cause;
}

Pipe Pipe::open(int flags) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), flags | O_CLOEXEC) != 0) throw_errno("cannot make a pipe");
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

std::string read_file(const std::string& path, Bytes most) {
  // Opening a pipe would wait for a writer.
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
  struct stat found {};
  if (!file || fstat(file.get(), &found) != 0) throw_errno("cannot read {}", path);
  if ((S_ISCHR(found.st_mode) || S_ISBLK(found.st_mode)) && found.st_rdev != kNullDevice) {
    throw Error("{} is a device; name a plain file", path);
  }
  if (S_ISFIFO(found.st_mode)) await_writer(file, path);

  std::string content;
  std::array<char, 16384> block;
  while (const ssize_t got = TEMP_FAILURE_RETRY(::read(file.get(), block.data(), block.size()))) {
    if (got < 0) throw_errno("cannot read {}", path);
    content.append(block.data(), got);
    if (std::max<Bytes>(content.size(), found.st_size) > most) {
      throw Error("{} is larger than {}, the most for such a file; is it the right one?", path,
                  describe_size(most));
    }
  }
  return content;
}

std::optional<std::string> try_read_file(const std::string& path) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  return file ? read_all(file.get()) : std::nullopt;
}

std::optional<std::string> read_all(int fd) {
  std::string content;
  std::array<char, 16384> block;
  while (true) {
    const ssize_t got = ::read(fd, block.data(), block.size());
    if (got == 0) return content;
    if (got > 0) content.append(block.data(), got);
    if (got < 0 && errno != EINTR) return std::nullopt;
  }
}

bool write_all(int fd, std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = ::write(fd, text.data(), text.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) text.remove_prefix(written);
  }
  return true;
}

std::vector<std::string> list_directory(const std::string& path) {
  std::vector<std::string> names;
  const std::unique_ptr<DIR, int (*)(DIR*)> directory(opendir(path.c_str()), closedir);
  if (!directory) return names;
  while (const dirent* entry = readdir(directory.get())) {
    const std::string_view name = static_cast<const char*>(entry->d_name);
    if (name != "." && name != "..") names.emplace_back(name);
  }
  return names;
}

}  // namespace psched::kernel

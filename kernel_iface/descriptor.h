// An owned file descriptor, and whole-file reads and writes.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "config/units.h"

namespace psched::kernel {

class Descriptor {
 public:
  Descriptor() = default;
  // Takes any result of a call that opens something, -1 too.
  explicit Descriptor(int fd) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(other.release()) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    other.close();
    return *this;
  }
  ~Descriptor() { close(); }

  // Adds O_CLOEXEC, and throws with the path.
  static Descriptor open(const std::string& path, int flags, mode_t mode = 0600);

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }
  int release() { return std::exchange(fd_, -1); }
  void close();

 private:
  int fd_ = -1;
};

struct Pipe {
  Descriptor read;
  Descriptor write;

  // Adds O_CLOEXEC.
  static Pipe open(int flags = 0);
};

// For a file that a person has named. A pipe will do; a device, or more than `most`, is refused.
std::string read_file(const std::string& path, Bytes most = 16 * kMiB);
// For files that may vanish at any time, as those of /proc do. Leaves the cause in errno.
std::optional<std::string> try_read_file(const std::string& path);
// Reads up to the end. Leaves the cause of a failure in errno.
std::optional<std::string> read_all(int fd);
// Resumes after signals and short writes. Leaves the cause of a failure in errno.
bool write_all(int fd, std::string_view text);

// A directory's entries without "." and "..", or none if it cannot be read.
std::vector<std::string> list_directory(const std::string& path);

}  // namespace psched::kernel

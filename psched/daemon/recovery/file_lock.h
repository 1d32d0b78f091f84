// A lock on one byte of a file, which the kernel drops when its holder dies.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <string>

#include "kernel_iface/descriptor.h"

namespace psched::daemon {

class FileLock {
 public:
  // The file is for its owner alone, so nobody else can hold it against us.
  explicit FileLock(const std::string& path, off_t byte = 0)
      : file_(kernel::Descriptor::open(path, O_RDWR | O_CREAT | O_NOFOLLOW)),
        path_(path),
        byte_(byte) {}

  bool try_lock() const { return apply(F_OFD_SETLK); }
  void lock() const { apply(F_OFD_SETLKW); }
  void unlock() const { apply(F_OFD_SETLK, F_UNLCK); }
  bool held_by_another() const {
    struct flock probe = range(F_WRLCK);
    return fcntl(file_.get(), F_OFD_GETLK, &probe) == 0 && probe.l_type != F_UNLCK;
  }
  // The file was deleted, and somebody has made another to lock.
  bool superseded() const {
    struct stat ours {};
    struct stat named {};
    return fstat(file_.get(), &ours) == 0 && lstat(path_.c_str(), &named) == 0 &&
           named.st_uid == ours.st_uid && named.st_ino != ours.st_ino;
  }

 private:
  struct flock range(short type) const {
    return {.l_type = type, .l_whence = SEEK_SET, .l_start = byte_, .l_len = 1};
  }
  bool apply(int command, short type = F_WRLCK) const {
    const struct flock wanted = range(type);
    return TEMP_FAILURE_RETRY(fcntl(file_.get(), command, &wanted)) == 0;
  }

  kernel::Descriptor file_;
  std::string path_;
  off_t byte_;
};

}  // namespace psched::daemon

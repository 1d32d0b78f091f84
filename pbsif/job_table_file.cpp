// The table as a file: mapping it, and replacing it.
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <boost/interprocess/file_mapping.hpp>
#include <boost/interprocess/mapped_region.hpp>
#include <cstdio>
#include <thread>
#include <tuple>

#include "config/error.h"
#include "pbsif/job_table.h"

namespace psched::pbsif {
namespace {

namespace ipc = boost::interprocess;

using FileStatus = struct stat;
using Stream = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

constexpr off_t kLargestTable = 64 * kMiB;
constexpr std::chrono::seconds kLockTimeout{5};

FileStatus directory_status(const std::string& path) {
  const std::string directory = path.substr(0, path.rfind('/') + 1) + '.';
  FileStatus status{};
  if (stat(directory.c_str(), &status) != 0) throw_errno("cannot use {}", directory);
  return status;
}

void check_trusted(const std::string& path, const FileStatus& file) {
  if (!S_ISREG(file.st_mode) || file.st_size == 0 || file.st_size > kLargestTable) {
    throw Error("it is damaged");
  }
  const bool by_owner = file.st_uid == 0 || file.st_uid == directory_status(path).st_uid;
  if (!by_owner || (file.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
    throw Error("others than root and the daemon's owner could have written it");
  }
}

// Root may be writing in a user's directory, so it follows no link there.
Stream open_stream(const std::string& path, int flags, mode_t mode) {
  const int fd = open(path.c_str(), flags | O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, mode);
  return {fd < 0 ? nullptr : fdopen(fd, "w"), std::fclose};
}

// Only writers can open the lock file, so nobody else can hold them up.
Stream lock_table(const std::string& path, uid_t owner) {
  const std::string name = path + ".lock";
  Stream lock = open_stream(name, O_CREAT | O_EXCL, 0600);
  if (lock && fchown(fileno(lock.get()), owner, -1) != 0) throw_errno("cannot set up {}", name);
  if (!lock && errno == EEXIST) lock = open_stream(name, 0, 0);
  if (!lock) throw_errno("cannot open {}", name);
  const auto deadline = std::chrono::steady_clock::now() + kLockTimeout;
  while (flock(fileno(lock.get()), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) throw_errno("cannot lock {}", name);
    if (std::chrono::steady_clock::now() > deadline) {
      throw Error("another writer has held {} for {} s; continue or kill it", name,
                  kLockTimeout.count());
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return lock;
}

void replace_file(const std::string& path, std::string_view bytes) {
  const std::string temporary = path + ".new";
  unlink(temporary.c_str());
  const Stream file = open_stream(temporary, O_CREAT | O_EXCL, 0600);
  // Whatever the umask, the daemon has to read what root writes.
  if (!file || fchmod(fileno(file.get()), 0644) != 0 ||
      std::fwrite(bytes.data(), 1, bytes.size(), file.get()) != bytes.size() ||
      std::fflush(file.get()) != 0 || rename(temporary.c_str(), path.c_str()) != 0) {
    throw_errno("cannot write the job table {}", path);
  }
}

}  // namespace

// One version of the file. It is kept open, so that no later one can have its inode number.
class AllocationReader::File {
 public:
  explicit File(const std::string& path) : mapping_(path.c_str(), ipc::read_only) {
    const int fd = mapping_.get_mapping_handle().handle;
    if (fcntl(fd, F_SETFD, FD_CLOEXEC) != 0 || fstat(fd, &status_) != 0) throw_errno("fstat");
  }

  bool is(const FileStatus& now) const { return version(now) == version(status_); }

  std::string bytes() const {
    const ipc::mapped_region region(mapping_, ipc::read_only);
    return {static_cast<const char*>(region.get_address()), region.get_size()};
  }

 private:
  static std::tuple<ino_t, off_t, time_t, long> version(const FileStatus& file) {
    return {file.st_ino, file.st_size, file.st_ctim.tv_sec, file.st_ctim.tv_nsec};
  }

  ipc::file_mapping mapping_;
  FileStatus status_{};
};

AllocationReader::AllocationReader(std::string path) : path_(std::move(path)) {}
AllocationReader::~AllocationReader() = default;

const AllocationTable& AllocationReader::read() {
  try {
    FileStatus status{};
    if (lstat(path_.c_str(), &status) != 0) {
      if (errno != ENOENT) throw_errno("stat");
      file_.reset();
      bytes_.clear();
      table_.clear();
    } else if (file_ && file_->is(status)) {
      return table_;
    } else {
      check_trusted(path_, status);
      file_ = std::make_unique<File>(path_);
      std::string bytes = file_->bytes();
      decode_changes(table_, bytes_, bytes);
      bytes_ = std::move(bytes);
    }
    problem_.clear();
  } catch (const std::exception& error) {
    problem_ = fmt::format("cannot read the job table {}: {}", path_, error.what());
  }
  return table_;
}

void check_may_update(const std::string& path) {
  if (geteuid() != 0 && geteuid() != directory_status(path).st_uid) {
    throw Error("permission denied: only root or the daemon's owner can change the job table");
  }
}

std::optional<std::string> update_table(const std::string& path,
                                        const std::function<void(AllocationTable&)>& change) {
  check_may_update(path);
  const Stream lock = lock_table(path, directory_status(path).st_uid);
  AllocationReader reader(path);
  AllocationTable table = reader.read();
  change(table);
  std::optional<std::string> warning;
  if (!reader.problem().empty()) {
    const std::string aside = path + ".damaged";
    if (rename(path.c_str(), aside.c_str()) != 0) throw_errno("{}", reader.problem());
    warning = fmt::format("{}; it is now {}, and running jobs have to be published again",
                          reader.problem(), aside);
  }
  replace_file(path, encode_table(table));
  return warning;
}

}  // namespace psched::pbsif

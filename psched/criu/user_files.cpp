#include "psched/criu/user_files.h"

#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "config/hash.h"
#include "config/spelling.h"
#include "config/text.h"
#include "psched/criu/as_user.h"
#include "psched/protocol/job_spec.h"

namespace psched::criu {
namespace {

// A larger one is data, which is not rolled back.
constexpr Bytes kLargestCopy = 256 * kMiB;

FileStamp stamp_of(const kernel::Descriptor& file) {
  constexpr std::int64_t kNanoseconds = 1'000'000'000;
  struct stat status {};
  fstat(file.get(), &status);
  return {static_cast<Bytes>(status.st_size),
          status.st_mtim.tv_sec * kNanoseconds + status.st_mtim.tv_nsec};
}

void copy_bytes(const kernel::Descriptor& from, const kernel::Descriptor& to,
                const std::string& name) {
  const auto size = static_cast<off_t>(stamp_of(from).size);
  for (off_t at = 0; at < size;) {
    const ssize_t sent = sendfile(to.get(), from.get(), &at, size - at);
    if (sent < 0) throw_errno("cannot copy {}", printable(name));
    if (sent == 0) throw Error("{} shrank while it was copied", printable(name));
  }
}

bool is_script(const NamedFile& file) {
  return file.path.starts_with(protocol::kScriptFolders) &&
         file.path.ends_with(protocol::kScriptName);
}

std::string transient_in(const std::string& image, const NamedFile& file) {
  return fmt::format("{}/shm-{:016x}", image, stable_hash(file.path));
}

std::string mapped_in(const std::string& image, const NamedFile& file, const FileStamp& stamp) {
  return fmt::format("{}/mapped-{:016x}-{}-{}", image, stable_hash(file.path), stamp.size,
                     stamp.modified);
}

}  // namespace

void refuse_for_room(Bytes needed, Bytes room) {
  throw Error(
      "its image needs at least {} more, and its owner has {} left of /Checkpoint/PerUserMB; end "
      "an application that has an image, or have that limit raised",
      describe_size(needed), describe_size(room));
}

bool UserFiles::is_transient(const NamedFile& file) {
  return (file.written_through_map && file.path.starts_with("/dev/shm/")) || is_script(file);
}

kernel::Descriptor UserFiles::open(const NamedFile& file) const {
  constexpr int kOnlyAtFirst = O_CREAT | O_EXCL | O_TRUNC | O_ASYNC | (O_TMPFILE & ~O_DIRECTORY);
  int flags = file.flags & ~kOnlyAtFirst;
  if (file.written_through_map) flags = (flags & ~O_ACCMODE) | O_RDWR;
  // These would be of the restoring process, or of none.
  if (file.path.starts_with("/proc/") &&
      std::isdigit(static_cast<unsigned char>(file.path[6])) != 0)
    throw Error("it has an unsupported descriptor: {}", printable(file.path));

  const AsUser user(owner_);
  // Without blocking, in case a named pipe has taken its place.
  kernel::Descriptor opened(::open(file.path.c_str(), flags | O_CLOEXEC | O_NOCTTY | O_NONBLOCK));
  if (!opened) throw_errno("its owner cannot open {}", printable(file.path));
  fcntl(opened.get(), F_SETFL, flags);
  lseek(opened.get(), file.offset, SEEK_SET);
  return opened;
}

void UserFiles::save_transient(const NamedFile& file, Bytes room) const {
  const kernel::Descriptor source = open(file);
  if (stamp_of(source).size > room) refuse_for_room(stamp_of(source).size, room);
  copy_bytes(source, kernel::Descriptor::open(transient_in(image_, file), O_WRONLY | O_CREAT),
             file.path);
}

FileStamp UserFiles::save_mapped(const NamedFile& file, const std::string& previous,
                                 Bytes room) const {
  const kernel::Descriptor source = open(file);
  const FileStamp stamp = stamp_of(source);
  const std::string copy = mapped_in(image_, file, stamp);
  if (stamp.size > kLargestCopy || std::filesystem::exists(copy)) return stamp;
  if (stamp.size > room) refuse_for_room(stamp.size, room);
  if (link(mapped_in(previous, file, stamp).c_str(), copy.c_str()) != 0)
    copy_bytes(source, kernel::Descriptor::open(copy, O_WRONLY | O_CREAT), file.path);
  return stamp;
}

void UserFiles::write_out(const NamedFile& file) const {
  if ((file.flags & O_ACCMODE) == O_RDONLY && !file.written_through_map) return;
  kernel::Descriptor opened;
  try {
    opened = open(file);
  } catch (const std::runtime_error&) {
    return;  // It has gone since, or a restart could not open it either.
  }
  // A device may have no way to sync.
  if (fdatasync(opened.get()) != 0 && errno != EINVAL)
    throw_errno("cannot write {}", printable(file.path));
}

void UserFiles::restore_transient(const NamedFile& file) const {
  const auto saved = kernel::Descriptor::open(transient_in(image_, file), O_RDONLY);
  const AsUser user(owner_);
  const std::filesystem::path folder = std::filesystem::path(file.path).parent_path();
  std::filesystem::create_directories(folder);
  const auto target = kernel::Descriptor::open(
      file.path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK, is_script(file) ? 0700 : 0600);
  // Anyone may have taken either name since, to read along or to put their own file there.
  struct stat status {};
  struct stat above {};
  if (fstat(target.get(), &status) != 0 || status.st_uid != owner_.uid ||
      lstat(folder.c_str(), &above) != 0 || (above.st_uid != owner_.uid && above.st_uid != 0)) {
    throw Error("{} now belongs to another user", printable(file.path));
  }
  copy_bytes(saved, target, file.path);
}

kernel::Descriptor UserFiles::open_mapped(const NamedFile& file, const FileStamp& stamp,
                                          const std::string& scratch) const {
  try {
    if (kernel::Descriptor present = open(file); stamp_of(present) == stamp) return present;
  } catch (const std::system_error&) {
    if (stamp.size > kLargestCopy) throw;
  }
  if (stamp.size > kLargestCopy)
    throw Error("{}, which it has mapped, has changed since; put it back", printable(file.path));

  const std::string path = scratch + "/copy";
  {
    const auto target = kernel::Descriptor::open(path, O_WRONLY | O_CREAT | O_EXCL);
    copy_bytes(kernel::Descriptor::open(mapped_in(image_, file, stamp), O_RDONLY), target,
               file.path);
    fchmod(target.get(), 0555);
  }
  kernel::Descriptor copy = kernel::Descriptor::open(path, O_RDONLY);
  unlink(path.c_str());
  lseek(copy.get(), file.offset, SEEK_SET);
  return copy;
}

}  // namespace psched::criu

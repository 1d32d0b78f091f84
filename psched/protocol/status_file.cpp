#include "psched/protocol/status_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <boost/interprocess/file_mapping.hpp>
#include <boost/interprocess/mapped_region.hpp>

#include "config/hash.h"
#include "config/version.h"
#include "kernel_iface/descriptor.h"
#include "psched/protocol/binary_codec.h"

namespace psched::protocol {
namespace {

namespace ipc = boost::interprocess;

constexpr std::uint64_t kMagic = 0x31'64'65'68'63'73'70;  // "psched1"
constexpr std::size_t kHeaderRoom = 4096;
constexpr std::size_t kLeastRoom = 32 * kKiB;

// Edition n of the value lies in slot n % 2. What a reader makes of edition n is whole unless the
// writer has meanwhile begun edition n + 2.
struct Header {
  struct Slot {
    std::atomic<std::uint64_t> offset;
    std::atomic<std::uint64_t> size;
  };
  std::uint64_t magic;
  std::uint64_t layout;
  std::atomic<std::uint64_t> begun;
  std::atomic<std::uint64_t> finished;
  std::array<Slot, 2> slots;
};

// The release is in it, so that programs of two releases never read each other's files.
template <class T>
std::uint64_t layout_hash() {
  static const std::uint64_t hash = stable_hash(std::string(version()) + layout_of<T>());
  return hash;
}

bool names_open_file(const std::string& path, int fd) {
  struct stat open {};
  struct stat named {};
  return fstat(fd, &open) == 0 && stat(path.c_str(), &named) == 0 && open.st_dev == named.st_dev &&
         open.st_ino == named.st_ino;
}

}  // namespace

template <class T>
class StatusWriter<T>::File {
 public:
  File(const std::string& path, const T& first, const std::string& elsewhere)
      : path_(path), file_(elsewhere.empty() ? path : elsewhere) {
    const std::string temporary = file_ + ".new";
    unlink(temporary.c_str());
    fd_ = kernel::Descriptor::open(temporary, O_RDWR | O_CREAT | O_EXCL);
    // Readers test this lock to see that we live. It is taken before any of them can open the file.
    const flock whole{.l_type = F_WRLCK, .l_whence = SEEK_SET};
    if (fcntl(fd_.get(), F_OFD_SETLK, &whole) != 0 || fchmod(fd_.get(), 0644) != 0 ||
        !kernel::write_all(fd_.get(), std::string(kHeaderRoom, '\0'))) {
      throw_errno("cannot write {}", temporary);
    }
    region_ = {ipc::file_mapping(temporary.c_str(), ipc::read_write), ipc::read_write};
    header().magic = kMagic;
    header().layout = layout_hash<T>();
    publish(first);
    publish(first);  // So that both slots have their room.
    if (rename(temporary.c_str(), file_.c_str()) != 0) throw_errno("cannot write {}", file_);
    if (file_ == path) return;
    const std::string link = path + ".new";
    unlink(link.c_str());
    if (symlink(file_.c_str(), link.c_str()) != 0 || rename(link.c_str(), path.c_str()) != 0) {
      throw_errno("cannot write {}", path);
    }
  }
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() {
    for (const std::string& name : {path_, file_}) {
      if (names_open_file(name, fd_.get())) unlink(name.c_str());
    }
  }

  void publish(const T& value) {
    bytes_.clear();
    pack(value, bytes_);
    const std::uint64_t edition = header().finished + 1;
    Header::Slot& slot = header().slots.at(edition % 2);
    header().begun = edition;
    // The file never shrinks, so no reader's mapping is ever cut short.
    if (std::size_t& room = room_.at(edition % 2); bytes_.size() > room) {
      // Allocated now, and generously, so that a disk that fills up later changes nothing.
      const std::size_t wanted = std::max(2 * bytes_.size(), kLeastRoom);
      errno = posix_fallocate(fd_.get(), static_cast<off_t>(end_), static_cast<off_t>(wanted));
      if (errno != 0) throw_errno("cannot write {}", path_);
      room = wanted;
      slot.offset = std::exchange(end_, end_ + room);
    }
    // Not through the mapping, where a full disk would be a SIGBUS.
    if (lseek(fd_.get(), static_cast<off_t>(slot.offset), SEEK_SET) < 0 ||
        !kernel::write_all(fd_.get(), bytes_)) {
      throw_errno("cannot write {}", path_);
    }
    slot.size = bytes_.size();
    header().finished = edition;
  }

 private:
  Header& header() { return *static_cast<Header*>(region_.get_address()); }

  std::string path_;
  std::string file_;
  kernel::Descriptor fd_;
  ipc::mapped_region region_;
  std::array<std::size_t, 2> room_{};
  std::size_t end_ = kHeaderRoom;
  std::string bytes_;
};

template <class T>
class StatusReader<T>::File {
 public:
  explicit File(std::string path) : path_(std::move(path)) { open(); }

  const T& read() {
    stale_ = !writer_lives();
    if (stale_ && replaced()) {
      open();
      stale_ = !writer_lives();
    }
    while (edition_ != header().finished) {
      if (decode(header().finished)) break;
    }
    return value_;
  }
  bool stale() const { return stale_; }

 private:
  const Header& header() const { return *static_cast<const Header*>(region_.get_address()); }

  void open() {
    try {
      ipc::file_mapping file(path_.c_str(), ipc::read_only);
      ipc::mapped_region region(file, ipc::read_only);
      const auto* found = static_cast<const Header*>(region.get_address());
      if (region.get_size() < kHeaderRoom || found->magic != kMagic ||
          found->layout != layout_hash<T>()) {
        throw Error("{}", describe_other_release(path_));
      }
      file_ = std::move(file);
      region_ = std::move(region);
    } catch (const ipc::interprocess_exception& error) {
      throw Error("cannot read {}: {}", path_, error.what());
    }
    edition_ = 0;
  }

  bool writer_lives() const {
    flock probe{.l_type = F_RDLCK, .l_whence = SEEK_SET};
    return fcntl(file_.get_mapping_handle().handle, F_OFD_GETLK, &probe) == 0 &&
           probe.l_type != F_UNLCK;
  }

  bool replaced() const {
    return access(path_.c_str(), F_OK) == 0 &&
           !names_open_file(path_, file_.get_mapping_handle().handle);
  }

  std::string_view bytes_of(std::uint64_t edition) {
    const Header::Slot& slot = header().slots.at(edition % 2);
    const std::uint64_t offset = slot.offset;
    const std::uint64_t size = slot.size;
    const auto mapped = [&] {
      return offset <= region_.get_size() && size <= region_.get_size() - offset;
    };
    if (!mapped()) region_ = {file_, ipc::read_only};
    if (!mapped()) return {};
    return {static_cast<const char*>(region_.get_address()) + offset, size};
  }

  bool overtaken(std::uint64_t edition) const {
    std::atomic_thread_fence(std::memory_order_acquire);
    return header().begun >= edition + 2;
  }

  // Straight from the mapping: the unpacker is safe on torn bytes. False if they may have been.
  bool decode(std::uint64_t edition) {
    T fresh;
    try {
      Unpacker(bytes_of(edition)).unpack(fresh);
    } catch (const Error&) {
      if (!overtaken(edition)) throw;
    }
    if (overtaken(edition)) return false;
    value_ = std::move(fresh);
    edition_ = edition;
    return true;
  }

  std::string path_;
  ipc::file_mapping file_;
  ipc::mapped_region region_;
  std::uint64_t edition_ = 0;
  T value_;
  bool stale_ = false;
};

template <class T>
StatusWriter<T>::StatusWriter(const std::string& path, const T& first, const std::string& elsewhere)
    : file_(std::make_unique<File>(path, first, elsewhere)) {}
template <class T>
StatusWriter<T>::~StatusWriter() = default;
template <class T>
void StatusWriter<T>::publish(const T& value) {
  file_->publish(value);
}

template <class T>
StatusReader<T>::StatusReader(std::string path) : file_(std::make_unique<File>(std::move(path))) {}
template <class T>
StatusReader<T>::~StatusReader() = default;
template <class T>
const T& StatusReader<T>::read() {
  return file_->read();
}
template <class T>
bool StatusReader<T>::stale() const {
  return file_->stale();
}

template class StatusWriter<gang::Snapshot>;
template class StatusWriter<gang::Capacity>;
template class StatusReader<gang::Snapshot>;
template class StatusReader<gang::Capacity>;

}  // namespace psched::protocol

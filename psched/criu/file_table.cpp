#include "psched/criu/file_table.h"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "config/error.h"
#include "config/text.h"
#include "kernel_iface/descriptor.h"
#include "kernel_iface/kernel_text.h"

namespace psched::criu {
namespace {

// The numbers of fields and kinds, from CRIU's images/*.proto.
struct FileEntry {
  enum : unsigned { type = 1, id = 2, regular = 3, unix_socket = 16 };
};
struct Regular {
  enum : unsigned { id = 1, flags = 2, offset = 3, owner = 5, name = 6, external = 9 };
};
struct UnixSocket {
  enum : unsigned { flags = 6, name = 11 };
  static constexpr std::uint64_t kOutsidePeer = 1;
};
struct FdEntry {
  enum : unsigned { id = 1, type = 3, fd = 4 };
};
struct Memory {
  enum : unsigned { program = 12, areas = 14 };
};
struct Area {
  enum : unsigned { file = 4, status = 7, open_flags = 10 };
  static constexpr std::uint64_t kOfFile = 1U << 6U | 1U << 7U;
};
struct Remap {
  enum : unsigned { id = 1, type = 3 };
  static constexpr std::uint64_t kDeletedFile = 1;
};
constexpr unsigned kTableOfTask = 2;
constexpr std::array kDirectoriesOfTask{1U, 2U};
constexpr std::uint64_t kRegularFile = 1;
constexpr std::uint64_t kNamedPipe = 3;
constexpr std::uint64_t kUnixSocket = 5;
// With pipe, IP, eventfd, epoll, inotify, signalfd, netlink, timerfd and memfd.
constexpr std::array<std::uint64_t, 11> kSafeKinds{kRegularFile, kUnixSocket, 2, 4, 6, 7, 8, 9,
                                                   13,           17,          18};

FileId id_in(const Message& message, unsigned field) {
  return static_cast<FileId>(message.number(field));
}

bool is_outside_peer(const Message& entry) {
  return (entry.message(FileEntry::unix_socket).number(UnixSocket::flags) &
          UnixSocket::kOutsidePeer) != 0;
}

void check_kind(const Message& entry) {
  const std::uint64_t kind = entry.number(FileEntry::type);
  if (kind == kNamedPipe) throw Error("it has an unsupported descriptor: a named pipe of its own");
  if (std::ranges::count(kSafeKinds, kind) == 0)
    throw Error("it has an unsupported descriptor, of CRIU's kind {}", kind);
  const std::string name = entry.message(FileEntry::unix_socket).text(UnixSocket::name);
  if (!name.empty() && name.front() != '\0') {
    throw Error("it has an unsupported descriptor: a socket that is bound to {}",
                printable(name.substr(0, name.find('\0'))));
  }
}

Message entry_for_stream(FileId id) {
  Message nobody;
  for (unsigned field = 1; field <= 5; ++field) nobody.set(field, 0);
  Message regular;
  regular.set(Regular::id, id).set(Regular::flags, 0).set(Regular::offset, 0);
  return Message()
      .set(FileEntry::type, kRegularFile)
      .set(FileEntry::id, id)
      .set(FileEntry::regular, regular.set(Regular::owner, nobody));
}

}  // namespace

FileTable::FileTable(std::string image, const std::vector<Stream>& streams)
    : image_(std::move(image)), files_(ImageFile::read(image_ + "/files.img")) {
  read_processes();
  redirect(streams);
  read_files(streams);
}

void FileTable::read_processes() {
  for (const std::string& name : kernel::list_directory(image_)) {
    const std::string kind = name.substr(0, name.find('-'));
    if (kind != "fdinfo" && kind != "ids" && kind != "fs" && kind != "mm") continue;
    ImageFile file = ImageFile::read(image_ + '/' + name);
    if (kind == "fdinfo") {
      descriptors_[name] = std::move(file);
      continue;
    }
    const Message& entry = file.entries.at(0);
    if (kind == "ids") {
      table_of_[kernel::leading_number<pid_t>(name.substr(kind.size() + 1))] =
          fmt::format("fdinfo-{}.img", entry.number(kTableOfTask));
    } else if (kind == "fs") {
      for (const unsigned field : kDirectoriesOfTask) used_.insert(id_in(entry, field));
    } else {
      mapped_.insert(id_in(entry, Memory::program));
      for (const Message& area : entry.messages(Memory::areas)) {
        if ((area.number(Area::status) & Area::kOfFile) == 0) continue;
        mapped_.insert(id_in(area, Area::file));
        if ((area.number(Area::open_flags) & O_ACCMODE) != O_RDONLY)
          written_through_map_.insert(id_in(area, Area::file));
      }
    }
  }
}

// A file keeps its entry, with its flags and offset. Any other stream gets a new one.
void FileTable::redirect(const std::vector<Stream>& streams) {
  FileId last = 0;
  for (const Message& entry : files_.entries) last = std::max(last, id_in(entry, FileEntry::id));
  for (const Stream& stream : streams) {
    FileId id = ++last;
    for (const auto& [pid, fd] : stream.uses) {
      for (Message& entry : descriptors_.at(table_of_.at(pid)).entries) {
        if (entry.number(FdEntry::fd) != static_cast<unsigned>(fd)) continue;
        if (stream.kind == StreamKind::file) {
          id = id_in(entry, FdEntry::id);
        } else {
          replaced_.insert(id_in(entry, FdEntry::id));
          entry.set(FdEntry::id, id).set(FdEntry::type, kRegularFile);
        }
      }
    }
    stream_ids_.push_back(id);
  }
  for (const auto& [name, table] : descriptors_) {
    for (const Message& entry : table.entries) used_.insert(id_in(entry, FdEntry::id));
  }
  std::erase_if(files_.entries, [&](const Message& entry) {
    const FileId id = id_in(entry, FileEntry::id);
    return (replaced_.contains(id) && !used_.contains(id)) || is_outside_peer(entry);
  });
}

void FileTable::read_files(const std::vector<Stream>& streams) {
  std::set<FileId> deleted;
  for (const Message& remap : ImageFile::read(image_ + "/remap-fpath.img").entries) {
    if (remap.number(Remap::type) != Remap::kDeletedFile)
      throw Error("it has an unsupported descriptor: a file in /proc, of a process that has ended");
    deleted.insert(id_in(remap, Remap::id));
  }
  for (const Message& entry : files_.entries) {
    check_kind(entry);
    const FileId id = id_in(entry, FileEntry::id);
    if (entry.number(FileEntry::type) != kRegularFile || deleted.contains(id)) continue;
    if (!used_.contains(id) && !mapped_.contains(id)) continue;
    const Message regular = entry.message(FileEntry::regular);
    std::string path = regular.text(Regular::name);
    const auto stream = std::ranges::find(streams, path, &Stream::external);
    named_.push_back({id, stream == streams.end() ? path : stream->path,
                      static_cast<int>(regular.number(Regular::flags)),
                      static_cast<off_t>(regular.number(Regular::offset)), mapped_.contains(id),
                      written_through_map_.contains(id)});
  }
  for (std::size_t at = 0; at < streams.size(); ++at) {
    if (streams[at].kind != StreamKind::file)
      files_.entries.push_back(entry_for_stream(stream_ids_[at]));
  }
}

std::string FileTable::key(const std::string& folder, FileId id) {
  return fmt::format("{}/{}", folder.substr(1), id);
}

void FileTable::write(const std::string& folder) const {
  ImageFile edited = files_;
  for (Message& entry : edited.entries) {
    if (entry.number(FileEntry::type) != kRegularFile) continue;
    Message regular = entry.message(FileEntry::regular);
    regular.set(Regular::name, '/' + key(folder, id_in(entry, FileEntry::id)));
    entry.set(FileEntry::regular, regular.erase(Regular::external));
  }
  edited.write(folder + "/files.img");
  for (const std::string& name : kernel::list_directory(image_)) {
    const std::string path = folder + '/' + name;
    if (const auto table = descriptors_.find(name); table != descriptors_.end()) {
      table->second.write(path);
    } else if (name != "files.img" && !name.starts_with("tty-") && name.ends_with(".img")) {
      std::filesystem::create_symlink(image_ + '/' + name, path);
    }
  }
}

}  // namespace psched::criu

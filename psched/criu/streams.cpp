#include "psched/criu/streams.h"

#include <fcntl.h>
#include <linux/kcmp.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "config/error.h"
#include "config/text.h"
#include "kernel_iface/kernel_text.h"

namespace psched::criu {
namespace {

struct OpenFile {
  pid_t pid = 0;
  int fd = 0;
  struct stat status {};
  int flags = 0;
  unsigned mount = 0;

  bool reads() const { return (flags & O_ACCMODE) != O_WRONLY; }
  bool writes() const { return (flags & O_ACCMODE) != O_RDONLY; }
  std::string link() const { return fmt::format("/proc/{}/fd/{}", pid, fd); }
  kernel::Descriptor copy() const { return kernel::Process::open(pid).value().copy_descriptor(fd); }
  bool is_same_as(const OpenFile& other) const {
    return status.st_ino == other.status.st_ino &&
           syscall(SYS_kcmp, pid, other.pid, KCMP_FILE, fd, other.fd) == 0;
  }
};

// Of the kinds that CRIU knows, those that root can rebuild without giving anything away.
void check_supported(const OpenFile& file) {
  static const std::set<std::string> kKnown{"anon_inode:[eventfd]", "anon_inode:[eventpoll]",
                                            "anon_inode:[signalfd]", "anon_inode:[timerfd]",
                                            "anon_inode:inotify"};
  const std::string name = std::filesystem::read_symlink(file.link());
  if (name.starts_with('/') || name.starts_with("pipe:") || name.starts_with("socket:") ||
      kKnown.contains(name)) {
    return;
  }
  throw Error("process {} has an unsupported descriptor: {} is {}", file.pid, file.fd,
              printable(name));
}

std::vector<OpenFile> open_files_of(const std::vector<pid_t>& processes) {
  std::vector<OpenFile> files;
  for (const pid_t pid : processes) {
    for (const std::string& name : kernel::list_directory(fmt::format("/proc/{}/fd", pid))) {
      OpenFile file{pid, kernel::leading_number<int>(name)};
      if (stat(file.link().c_str(), &file.status) != 0) throw_errno("cannot see {}", file.link());
      const std::string details = kernel::read_file(fmt::format("/proc/{}/fdinfo/{}", pid, name));
      file.flags = kernel::leading_number<int>(kernel::keyed_line(details, "flags:").value(), 8);
      file.mount = static_cast<unsigned>(kernel::keyed_number(details, "mnt_id:"));
      check_supported(file);
      files.push_back(file);
    }
  }
  return files;
}

class Classifier {
 public:
  Classifier(const std::vector<pid_t>& processes, const std::vector<OpenFile>& files,
             const protocol::ShepherdLinks& links)
      : shepherd_(processes.at(0)), members_(processes.begin(), processes.end()), links_(links) {
    for (const OpenFile& file : files) {
      if (S_ISFIFO(file.status.st_mode) && file.reads()) pipes_read_.insert(file.status.st_ino);
      if (S_ISFIFO(file.status.st_mode) && file.writes()) pipes_written_.insert(file.status.st_ino);
      // A deleted file that is only read, such as a here-document, is saved in the image.
      const bool is_shared =
          file.status.st_nlink > 0 || file.fd == STDOUT_FILENO || file.fd == STDERR_FILENO;
      if (S_ISREG(file.status.st_mode) && file.pid == shepherd_ && is_shared)
        redirections_.push_back(file);
    }
  }

  // None for a file that is the application's own.
  std::optional<StreamKind> kind_of(const OpenFile& file) const {
    const mode_t mode = file.status.st_mode;
    if (S_ISREG(mode)) {
      const auto is_it = [&](const OpenFile& other) { return file.is_same_as(other); };
      if (std::ranges::none_of(redirections_, is_it)) return std::nullopt;
      return file.status.st_nlink > 0 ? StreamKind::file : StreamKind::output;
    }
    const bool in_shepherd = file.pid == shepherd_;
    if (in_shepherd && file.fd == links_.orders && S_ISSOCK(mode)) return StreamKind::orders;
    if (in_shepherd && file.fd == links_.reports && S_ISFIFO(mode)) return StreamKind::reports;
    const bool leads_out = (S_ISFIFO(mode) && pipe_leads_out(file)) ||
                           (S_ISSOCK(mode) && socket_leads_out(file)) ||
                           (S_ISCHR(mode) && is_terminal(file));
    if (!leads_out) return std::nullopt;
    if (file.fd == STDIN_FILENO || !file.writes()) return StreamKind::input;
    return S_ISSOCK(mode) && file.fd > STDERR_FILENO ? StreamKind::socket : StreamKind::output;
  }

 private:
  // Its other end is open, but not among us.
  bool pipe_leads_out(const OpenFile& file) const {
    const ino_t pipe = file.status.st_ino;
    if (pipes_read_.contains(pipe) && pipes_written_.contains(pipe)) return false;
    const kernel::Descriptor copy = file.copy();
    pollfd closed{.fd = copy.get()};
    return poll(&closed, 1, 0) == 0;
  }

  // The peer of a Unix socket is whoever listened, or made the pair.
  bool socket_leads_out(const OpenFile& file) const {
    ucred peer{};
    socklen_t size = sizeof peer;
    getsockopt(file.copy().get(), SOL_SOCKET, SO_PEERCRED, &peer, &size);
    return peer.pid > 0 && !members_.contains(peer.pid) && kernel::stat_process(peer.pid);
  }

  static bool is_terminal(const OpenFile& file) {
    const kernel::Descriptor copy = file.copy();
    if (ptsname(copy.get()) == nullptr) return isatty(copy.get()) != 0;
    throw Error("process {} has an unsupported descriptor: {} is the master of a terminal",
                file.pid, file.fd);
  }

  pid_t shepherd_;
  std::set<pid_t> members_;
  protocol::ShepherdLinks links_;
  std::set<ino_t> pipes_read_;
  std::set<ino_t> pipes_written_;
  std::vector<OpenFile> redirections_;  // The files that aprun was started with.
};

Stream stream_for(const OpenFile& file, StreamKind kind) {
  const struct stat& status = file.status;
  const std::string path = std::filesystem::read_symlink(file.link());
  if (S_ISSOCK(status.st_mode)) return {kind, fmt::format("unix[{}]", status.st_ino)};
  if (S_ISCHR(status.st_mode))
    return {kind, fmt::format("tty[{:x}:{:x}]", status.st_rdev, status.st_dev)};
  if (!path.starts_with('/')) return {kind};
  return {.kind = kind,
          .external = fmt::format("file[{:x}:{:x}]", file.mount, status.st_ino),
          .path = path,
          .extent = {{status.st_ino, static_cast<Bytes>(status.st_size)}}};
}

}  // namespace

void add_open_files(const std::vector<pid_t>& processes, const protocol::ShepherdLinks& links,
                    Survey& survey) {
  const std::vector<OpenFile> files = open_files_of(processes);
  const Classifier classifier(processes, files, links);
  std::vector<Stream>& streams = survey.manifest.streams;
  std::vector<const OpenFile*> first_uses;
  for (const OpenFile& file : files) {
    if (S_ISSOCK(file.status.st_mode)) survey.connections.offer(file.copy());
    const std::optional<StreamKind> kind = classifier.kind_of(file);
    if (!kind) continue;
    std::size_t at = 0;
    while (at < streams.size() && (streams[at].kind != *kind || !file.is_same_as(*first_uses[at])))
      ++at;
    if (at == streams.size()) {
      streams.push_back(stream_for(file, *kind));
      survey.streams.push_back(file.copy());
      first_uses.push_back(&file);
    }
    streams[at].uses.push_back({kernel::own_pid_of(file.pid), file.fd});
  }
}

}  // namespace psched::criu

#include "psched/criu/keeper.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <algorithm>
#include <filesystem>

#include "config/text.h"
#include "kernel_iface/cgroup.h"
#include "kernel_iface/kernel_text.h"
#include "kernel_iface/self_process.h"
#include "psched/criu/as_user.h"
#include "psched/criu/criu.h"
#include "psched/criu/daemon_line.h"
#include "psched/launch/common/usage.h"
#include "psched/launch/shepherd/report.h"
#include "psched/protocol/job_spec.h"

namespace psched::criu {
namespace {

constexpr std::string_view kMpiFolders = "/dev/shm/aprun.";

kernel::Descriptor duplicate(int fd) { return kernel::Descriptor(fcntl(fd, F_DUPFD_CLOEXEC, 3)); }

// The namespace needs a /proc of its own. The machine's later mounts still show in it.
void set_up_namespace(const std::string& image) {
  if (setsid() < 0 || unshare(CLONE_NEWNS) != 0 ||
      mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr) != 0 ||
      mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, nullptr) != 0) {
    throw_errno("cannot make a mount namespace for it");
  }
  // So that CRIU takes none of the pids that it is to restore, now or from a later image.
  constexpr std::string_view kThread = "core-";
  std::uint64_t highest = 1;
  for (const std::string& name : kernel::list_directory(image)) {
    if (name.starts_with(kThread))
      highest = std::max(highest, kernel::leading_number(name.substr(kThread.size())));
  }
  const auto cursor = kernel::Descriptor::open("/proc/sys/kernel/ns_last_pid", O_WRONLY);
  if (!kernel::write_all(cursor.get(), std::to_string(highest)))
    throw Error("it had pid {}, which is past kernel.pid_max; raise that", highest);
}

// Returns the shepherd's wait status. What it leaves behind dies with us.
int await_shepherd(pid_t shepherd) {
  int status = 0;
  while (wait(&status) != shepherd) continue;
  return status;
}

}  // namespace

void Keeper::run(const std::string& image, const std::string& scratch, kernel::Descriptor link) {
  try {
    set_up_namespace(image);
    const FileTable table(image, manifest_.streams);
    table.write(scratch);
    open_files(table, UserFiles(image, manifest_.owner), scratch);
    cut_back_outputs(table);
    run_criu(scratch);
    opened_.clear();
    kernel::write_all(link.get(), kRestored);
    if (!await_consent(link.get())) _exit(1);
    link.close();
    keep();
  } catch (const std::exception& error) {
    kernel::write_all(link.get(), error.what());
    _exit(1);
  }
  _exit(0);
}

void Keeper::open_files(const FileTable& table, const UserFiles& files,
                        const std::string& scratch) {
  for (std::size_t at = 0; at < held_.size(); ++at) {
    if (manifest_.streams[at].kind == StreamKind::reports) reports_ = duplicate(held_[at].get());
    opened_[table.id_of_stream(at)] = std::move(held_[at]);
  }
  for (const NamedFile& file : table.named()) {
    if (!UserFiles::is_transient(file)) continue;
    files.restore_transient(file);
    for (const std::string_view stem : {kMpiFolders, protocol::kScriptFolders}) {
      if (file.path.starts_with(stem))
        scratch_folders_.insert(file.path.substr(0, file.path.find('/', stem.size())));
    }
  }
  if (is_detached()) replace_streams(table, files);
  for (const NamedFile& file : table.named()) {
    if (opened_.contains(file.id)) continue;
    const auto stamp = manifest_.mapped.find(file.id);
    opened_[file.id] = stamp == manifest_.mapped.end()
                           ? files.open(file)
                           : files.open_mapped(file, stamp->second, scratch);
  }
}

void Keeper::replace_streams(const FileTable& table, const UserFiles& files) {
  const std::vector<Stream>& streams = manifest_.streams;
  for (std::size_t at = 0; at < streams.size(); ++at) {
    if (streams[at].kind != StreamKind::file || !is_output(streams[at], manifest_)) continue;
    const FileId id = table.id_of_stream(at);
    try {
      opened_.emplace(id, files.open(*std::ranges::find(table.named(), id, &NamedFile::id)));
    } catch (const std::system_error&) {
      continue;  // Root opened it for them, or a batch system has taken it away.
    }
    for (const auto& [pid, fd] : streams[at].uses) {
      if (pid == manifest_.shepherd) redirected_[fd] = duplicate(opened_[id].get());
    }
  }
  for (std::size_t at = 0; at < streams.size(); ++at) {
    const bool is_file = streams[at].kind == StreamKind::file;
    if (opened_.contains(table.id_of_stream(at)) || (is_file && !is_output(streams[at], manifest_)))
      continue;
    opened_[table.id_of_stream(at)] =
        replacement_for(is_file ? StreamKind::output : streams[at].kind);
  }
  if (!redirected_.contains(STDERR_FILENO)) redirected_[STDERR_FILENO] = duplicate(output());
}

kernel::Descriptor Keeper::replacement_for(StreamKind kind) {
  if (kind == StreamKind::output) return duplicate(output());
  if (kind == StreamKind::input) return kernel::Descriptor::open("/dev/null", O_RDONLY);
  const AsUser user(manifest_.owner);
  if (kind == StreamKind::reports) {
    auto pipe = kernel::Pipe::open();
    stand_in_.reports = std::move(pipe.read);
    return std::move(pipe.write);
  }
  auto pair = kernel::SocketPair::open(SOCK_STREAM);
  if (kind == StreamKind::orders) stand_in_.orders = std::move(pair.ours);
  return std::move(pair.theirs);
}

int Keeper::output() {
  kernel::Descriptor& file = redirected_[STDOUT_FILENO];
  if (file) return file.get();
  const AsUser user(manifest_.owner);
  const std::string path = manifest_.directory + '/' + protocol::output_after_restart(order_.apid);
  // If the image does not have the file, all that is in it comes from an earlier restart of this
  // image.
  const bool repeats =
      is_own_output(path) && std::ranges::count(manifest_.streams, path, &Stream::path) == 0;
  file = kernel::Descriptor::open(
      path, O_WRONLY | O_CREAT | O_APPEND | O_NOCTTY | O_NONBLOCK | (repeats ? O_TRUNC : 0));
  fcntl(file.get(), F_SETFL, O_APPEND);
  return file.get();
}

bool Keeper::is_own_output(const std::string& path) const {
  return std::ranges::count(order_.restore.value().own_outputs, protocol::output_id(path)) > 0;
}

// The application is about to write again all that it wrote after the image was taken.
void Keeper::cut_back_outputs(const FileTable& table) const {
  for (std::size_t at = 0; at < manifest_.streams.size(); ++at) {
    const Stream& stream = manifest_.streams[at];
    if (stream.kind != StreamKind::file || !stream.extent || !is_output(stream, manifest_) ||
        !is_own_output(stream.path))
      continue;
    const int file = opened_.at(table.id_of_stream(at)).get();
    const auto size = static_cast<off_t>(stream.extent->size);
    const AsUser user(manifest_.owner);
    struct stat now {};
    if (fstat(file, &now) == 0 && now.st_ino == stream.extent->inode && now.st_size > size &&
        ftruncate(file, size) != 0)
      throw_errno("cannot cut {} back to what it had at the checkpoint", printable(stream.path));
  }
}

void Keeper::run_criu(const std::string& scratch) const {
  Criu::Run how{{"restore", "--images-dir", scratch, "--restore-detached", "--shell-job",
                 "--manage-cgroups=ignore", "--tcp-established", "--network-lock", "nftables",
                 "--file-locks"}};
  for (const auto& [id, file] : opened_) {
    how.arguments.push_back(
        fmt::format("--inherit-fd=fd[{}]:{}", file.get(), FileTable::key(scratch, id)));
  }
  // The processes are born in the apteam, and their memory is charged to it.
  how.prepare = [this] {
    const protocol::RestoreOrder& restore = order_.restore.value();
    for (const std::string& group : restore.groups) kernel::Cgroup(group).admit(getpid());
    if (restore.bind) kernel::set_affinity(0, gang::cpus_of(order_.places));
    for (const auto& [id, file] : opened_) fcntl(file.get(), F_SETFD, 0);
  };
  const Criu criu(order_.criu);
  try {
    criu.run(how);
  } catch (const Error& error) {
    criu.check();
    throw Error("{} (psched {} and CRIU {} wrote the image, on Linux {})", error.what(),
                manifest_.psched, manifest_.criu, manifest_.kernel);
  }
}

void Keeper::keep() {
  dup2(is_detached() ? redirected_.at(STDERR_FILENO).get() : STDIN_FILENO, STDERR_FILENO);
  redirected_.clear();
  kernel::become(manifest_.owner);
  kernel::set_process_name("apkeeper");
  if (is_detached()) {
    stand_in_.run(manifest_.shepherd, order_);
    std::error_code ignored;
    for (const std::string& folder : scratch_folders_) std::filesystem::remove_all(folder, ignored);
    return;
  }
  launch::send_report(reports_.get(), {launch::Report::restored});
  const launch::Usage before = launch::Usage::of_children();
  const int status = await_shepherd(manifest_.shepherd);
  kernel::kill_children();
  // A daemon that died before it had recorded the restore leaves the guardian to undo it. The
  // holder then still has aprun's streams, and aprun waits on; otherwise they end with us.
  if (status == SIGKILL) launch::send_report(reports_.get(), {launch::Report::stopping, 0, 1});
  launch::send_report(reports_.get(),
                      {.kind = launch::Report::ended,
                       .value = status,
                       .cpu_time = launch::Usage::of_children().since(before).cpu_time()});
}

}  // namespace psched::criu

#include "psched/criu/dump.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/resource.h>

#include <filesystem>
#include <thread>

#include "config/error.h"
#include "config/version.h"
#include "kernel_iface/apteam.h"
#include "kernel_iface/clock.h"
#include "kernel_iface/self_process.h"
#include "psched/criu/criu.h"
#include "psched/criu/daemon_line.h"
#include "psched/criu/streams.h"
#include "psched/criu/survey.h"
#include "psched/criu/user_files.h"
#include "psched/launch/shepherd/report.h"

namespace psched::criu {
namespace {

namespace fs = std::filesystem;
using protocol::CheckpointStage;

// It also leaves the page cache, since a stop is meant to free memory.
void write_out(const fs::path& path) {
  const auto file = kernel::Descriptor::open(path, O_RDONLY);
  if (fsync(file.get()) != 0) throw_errno("cannot write {}", path.string());
  posix_fadvise(file.get(), 0, 0, POSIX_FADV_DONTNEED);
}

class Dump {
 public:
  explicit Dump(const protocol::CheckpointOrder& order)
      : order_(order), dump_(order.dump.value()), criu_(order.criu) {}

  void run() {
    lock_folder();
    try {
      write_image();
    } catch (const std::exception&) {
      discard();
      throw;
    }
    if (daemon_is_gone()) return discard();
    if (dump_.stops) tell_aprun(true);
    tell_daemon({.stage = CheckpointStage::done,
                 .bytes = size(),
                 .memory = survey_.manifest.memory,
                 .directory = survey_.manifest.directory,
                 .stays = dump_.holds ? std::optional(kernel::stat_process(getpid()).value().id)
                                      : std::nullopt});
    if (!dump_.stops) return;
    if (!await_consent()) return tell_aprun(false);
    survey_.connections.abort();
    if (dump_.holds) hold_streams();
  }

 private:
  void lock_folder() {
    fs::create_directory(order_.folder);
    lock_ = kernel::Descriptor::open(order_.folder, O_RDONLY | O_DIRECTORY);
    if (flock(lock_.get(), LOCK_EX | LOCK_NB) != 0)
      throw Error("an earlier daemon's checkpoint of it is still under way; try again later");
    fs::remove_all(image_);
    fs::create_directory(image_);
  }

  void write_image() {
    run_criu();
    Manifest& manifest = survey_.manifest;
    const FileTable table(image_, manifest.streams);
    const UserFiles files(image_, manifest.owner);
    for (const NamedFile& file : table.named()) {
      if (UserFiles::is_transient(file)) files.save_transient(file, room());
    }
    if (!dump_.stops) {
      survey_.streams.clear();
      survey_.connections = {};
    }
    tell_daemon({CheckpointStage::dumped, size(), manifest.memory});

    for (const NamedFile& file : table.named()) {
      if (file.mapped && !file.written_through_map) {
        manifest.mapped[file.id] = files.save_mapped(file, previous_, room());
      } else if (dump_.stops && !can_do_without(table, file)) {
        files.open(file);  // Nothing is stopped that could not come back.
      }
      files.write_out(file);
    }
    manifest.psched = version();
    manifest.criu = criu_.version();
    manifest.kernel = kernel_release();
    write_manifest(image_, manifest);
    if (size() > dump_.room) refuse_for_room(size(), dump_.room);
    for (const auto& entry : fs::directory_iterator(image_)) write_out(entry.path());
    write_out(image_);
  }

  // The slicer does not wait long for a process that is in a slow system call.
  void await_frozen() const {
    constexpr auto kPatience = std::chrono::seconds(10);
    const kernel::Cgroup group(dump_.freezer);
    const auto freezer = group.has("cgroup.freeze") ? kernel::Freezer::cgroup2(group)
                                                    : kernel::Freezer::cgroup1(group);
    freezer->freeze();
    for (const Time began = kernel::now(); !freezer->frozen();) {
      if (kernel::now() - began > kPatience) throw Error("one of its processes does not freeze");
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    if (!kernel::Process::open(dump_.shepherd)) throw Error("it has ended");
  }

  // The application runs on until CRIU is loaded. Returns the options that depend on what it has.
  // Without them, CRIU does not even know which tree to dump.
  std::string freeze_and_survey(const Namespaces& namespaces) {
    tell_daemon({CheckpointStage::ready});
    if (!await_consent()) throw Error("the daemon has gone");
    await_frozen();
    survey_ = survey(order_, namespaces);
    if (const Bytes memory = survey_.manifest.memory; memory > room_at_start_)
      refuse_for_room(memory, room_at_start_);
    survey_.manifest.taken = kernel::wall_now();
    // That makes a table in the firewall, which takes long.
    std::string options =
        survey_.connections.empty() ? "" : "tcp-established\nnetwork-lock nftables\n";
    for (const Stream& stream : survey_.manifest.streams) {
      if (!stream.external.empty()) options += fmt::format("external {}\n", stream.external);
    }
    return options + fmt::format("tree {}\n", survey_.manifest.shepherd);
  }

  // A frozen group is frozen again before CRIU lets go of it.
  void run_criu() {
    const Namespaces home = Namespaces::ours();
    const Namespaces namespaces = Namespaces::of(dump_.shepherd);
    room_at_start_ = room();
    Criu::Run how{{"dump", "--images-dir", image_, "--freeze-cgroup", dump_.freezer,
                   "--leave-running", "--shell-job", "--manage-cgroups=ignore", "--file-locks",
                   "--ghost-limit", "1G"}};
    how.prepare = [&] {
      namespaces.enter_mounts();
      const rlimit most{std::max(room_at_start_, kMiB), std::max(room_at_start_, kMiB)};
      setrlimit(RLIMIT_FSIZE, &most);
    };
    how.late_options = [&] {
      home.enter_pids();
      return freeze_and_survey(namespaces);
    };
    how.meanwhile = [&] {
      tell_daemon({CheckpointStage::working, size(), survey_.manifest.memory});
    };
    namespaces.enter_pids();
    try {
      criu_.run(how);
    } catch (const Criu::Failure&) {
      home.enter_pids();
      if (room() == 0) refuse_for_room(size(), dump_.room);
      fs::remove_all(image_);
      criu_.check();
      throw;
    }
  }

  // Its aprun has it open, or it is output that can go elsewhere.
  bool can_do_without(const FileTable& table, const NamedFile& file) const {
    const Manifest& manifest = survey_.manifest;
    for (std::size_t at = 0; at < manifest.streams.size(); ++at) {
      if (table.id_of_stream(at) == file.id)
        return dump_.holds || is_output(manifest.streams[at], manifest);
    }
    return false;
  }

  // Files come and go while CRIU works.
  Bytes size() const {
    Bytes sum = 0;
    for (const std::string& name : kernel::list_directory(image_)) {
      std::error_code gone;
      const Bytes of_file = fs::file_size(fs::path(image_) / name, gone);
      sum += gone ? 0 : of_file;
    }
    return sum;
  }

  Bytes room() const { return dump_.room - std::min(dump_.room, size()); }

  void discard() const {
    std::error_code ignored;
    fs::remove_all(image_, ignored);
    // The guardian's thaw may have come before CRIU's last freeze.
    if (daemon_is_gone() && !dump_.suspended) kernel::release_group(kernel::Cgroup(dump_.freezer));
  }

  int stream(StreamKind kind) const {
    const std::vector<Stream>& streams = survey_.manifest.streams;
    const auto found = std::ranges::find(streams, kind, &Stream::kind);
    return found == streams.end() ? -1 : survey_.streams[found - streams.begin()].get();
  }

  // So that it does not take the shepherd's death for the end.
  void tell_aprun(bool stopping) const {
    pollfd reports{.fd = stream(StreamKind::reports), .events = POLLOUT};
    if (poll(&reports, 1, 0) > 0)
      launch::send_report(reports.fd, {launch::Report::stopping, 0, stopping ? 1 : 0});
  }

  // Otherwise aprun, and whoever reads its output, would see the streams end.
  void hold_streams() {
    lock_.close();
    const int count = static_cast<int>(survey_.streams.size());
    const int orders = stream(StreamKind::orders);
    pollfd aprun{.fd = -1, .events = POLLRDHUP};
    std::vector<int> held;
    // By way of higher numbers, so that none is overwritten before it is copied.
    for (kernel::Descriptor& each : survey_.streams) {
      if (each.get() == orders) aprun.fd = kFirstHeldStream + static_cast<int>(held.size());
      held.push_back(fcntl(each.get(), F_DUPFD, kFirstHeldStream + count));
      each.close();
    }
    for (int at = 0; at < count; ++at) held[at] = dup2(held[at], kFirstHeldStream + at);
    kernel::close_all_except(held);
    while (aprun.fd >= 0 && poll(&aprun, 1, -1) <= 0) continue;
  }

  const protocol::CheckpointOrder& order_;
  const protocol::DumpOrder& dump_;
  const Criu criu_;
  const std::string image_ = fmt::format("{}/{}", order_.folder, order_.image);
  const std::string previous_ = fmt::format("{}/{}", order_.folder, order_.image - 1);
  kernel::Descriptor lock_;
  Bytes room_at_start_ = 0;
  Survey survey_;
};

}  // namespace

void dump(const protocol::CheckpointOrder& order) { Dump(order).run(); }

}  // namespace psched::criu

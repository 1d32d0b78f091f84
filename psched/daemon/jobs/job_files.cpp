#include "psched/daemon/jobs/job_files.h"

#include <fcntl.h>
#include <pwd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <climits>
#include <filesystem>

#include "config/hash.h"
#include "kernel_iface/kernel_text.h"
#include "kernel_iface/ownership.h"
#include "kernel_iface/process.h"
#include "psched/daemon/jobs/growing_file.h"
#include "psched/daemon/runtime/log.h"
#include "psched/daemon/runtime/spawn.h"
#include "psched/daemon/storage/durable.h"
#include "psched/protocol/json_codec.h"

namespace psched::daemon {
namespace {

namespace fs = std::filesystem;

constexpr auto kRewriteDelay = std::chrono::seconds(2);

std::optional<fs::path> path_in(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr && value[0] == '/' ? std::optional<fs::path>(value) : std::nullopt;
}

fs::path personal_state() {
  if (auto named = path_in("PSCHED_STATE_DIR")) return *named;
  if (const auto state = path_in("XDG_STATE_HOME")) return *state / "psched";
  const passwd* user = getpwuid(geteuid());
  return path_in("HOME").value_or(user != nullptr ? user->pw_dir : "/") / ".local/state/psched";
}

}  // namespace

// The link keeps a daemon that is started again with another environment from losing its jobs.
std::string queue_folder(const protocol::RunDirectory& directory) {
  if (directory.is_system()) return fs::path(directory.database()).replace_filename("queue");
  std::error_code none;
  if (const fs::path known = fs::read_symlink(directory.queue_link(), none); known.is_absolute())
    return known;
  // Several hosts may share a home directory.
  return personal_state() /
         fmt::format("{}-{:016x}", kernel::host_name(), stable_hash(directory.path()));
}

JobFiles::JobFiles(Loop& control, const protocol::RunDirectory& directory)
    : control_(control),
      directory_(directory),
      folder_(queue_folder(directory)),
      last_id_file_(fs::path(folder_).replace_filename("last-id")),
      runner_(kernel::program_directory() + "/aprun") {}

std::string JobFiles::path(Apid job, std::string_view ending) const {
  return fmt::format("{}/{}.{}", folder_, job, ending);
}

// A record says whom to run as. An ordinary user's umask often leaves their folders to their group.
void JobFiles::check_folder() const {
  const auto why =
      geteuid() == 0 ? kernel::foreign_writer_along(folder_) : kernel::foreign_writer(folder_);
  if (!why) return;
  throw Error(
      "detached jobs cannot be kept in {}, since {}; correct that, or start the daemon with "
      "PSCHED_STATE_DIR set to a directory that only its user can change",
      folder_, *why);
}

void JobFiles::make_folder() const {
  if (!fs::exists(folder_)) {
    const fs::path parent = fs::path(folder_).parent_path();
    std::error_code found_below;
    fs::create_directories(parent, found_below);
    if (mkdir(folder_.c_str(), 0700) != 0) {
      throw_errno("cannot make {} for detached jobs; start the daemon with PSCHED_STATE_DIR set",
                  folder_);
    }
    sync_folder(parent);
  }
  check_folder();
  std::ignore = symlink(folder_.c_str(), directory_.queue_link().c_str());
}

Job JobFiles::read_job(Apid id) const {
  const std::string content = GrowingFile(path(id, "job")).read();
  const std::vector<std::string_view> lines = split(content, '\n');
  auto record = protocol::from_json_text<JobRecord>(lines.empty() ? "" : lines.front());
  if (record.format > JobRecord::kFormat) throw Error("a later release wrote it");
  check_record(record.application);
  if (record.id != id || record.owner.groups.empty() ||
      record.owner.uid != record.application.posting.uid) {
    throw Error("its id or its owner is wrong");
  }
  Job job(std::move(record));
  for (auto line = lines.begin() + 1; line != lines.end(); ++line) {
    try {
      job.apply(protocol::from_json_text<JobChange>(*line));
    } catch (const Error& error) {
      log::warning("a line of {} is passed over: {}", path(id, "job"), error.what());
    }
  }
  return job;
}

std::vector<Job> JobFiles::load() {
  std::set<Apid> ids;
  for (const std::string& name : kernel::list_directory(folder_))
    ids.insert(Apid(kernel::leading_number(name)));
  if (!ids.empty()) make_folder();
  std::vector<Job> jobs;
  for (const Apid id : ids) {
    try {
      if (!fs::exists(path(id, "job"))) {
        erase(id);  // It was never acknowledged.
      } else if (jobs.emplace_back(read_job(id)).has_ended() && fs::exists(path(id, "spec"))) {
        close(id);
      }
    } catch (const std::exception& error) {
      log::error("the job in {} is left as it is, and not run: {}", path(id, "job"), error.what());
    }
  }
  return jobs;
}

void JobFiles::work(Task task, Storage::Saved saved) {
  worker_.post([this, task = std::move(task), saved = std::move(saved)]() mutable {
    std::string problem;
    try {
      task();
    } catch (const std::exception& error) {
      problem = error.what();
      if (std::exchange(last_problem_, problem) != problem) log::warning("{}", problem);
    }
    if (!unwritten_.empty()) {
      control_.post([this] {
        if (!retry_.pending()) retry_.after(kRewriteDelay, [this] { write_refused(); });
      });
    }
    if (saved) control_.post([saved = std::move(saved), problem] { saved(problem); });
  });
}

Apid JobFiles::last_id() const {
  if (geteuid() == 0 && kernel::foreign_writer_along(last_id_file_)) return {};
  const std::uint64_t last =
      kernel::leading_number(kernel::try_read_file(last_id_file_).value_or(""));
  return Apid(last < UINT64_MAX / 4 ? last : 0);
}

// It needs no sync, as the job's own file has the id for a month. Nor a lock: if two daemons give
// out one id at the same moment, the runners still keep the outputs apart.
void JobFiles::note_last_id(Apid id) const {
  const kernel::Descriptor file(
      open(last_id_file_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600));
  if (!file) return;
  if (id > last_id()) kernel::write_all(file.get(), fmt::format("{:<20}\n", number(id)));
}

void JobFiles::create(const JobRecord& record, std::string spec, Storage::Saved saved) {
  work(
      [this, record, spec = std::move(spec)] {
        const Apid id = record.id;
        make_folder();
        if (fs::exists(path(id, "job"))) throw Error("{} is in the way", path(id, "job"));
        note_last_id(Job(record).last_id());
        write_to(path(id, "notes"), O_CREAT | O_TRUNC, "", false);
        write_to(path(id, "spec"), O_CREAT | O_TRUNC, spec, true);
        write_to(path(id, "draft"), O_CREAT | O_TRUNC, protocol::to_json_text(record), true);
        fs::rename(path(id, "draft"), path(id, "job"));
        sync_folder(folder_);
      },
      std::move(saved));
}

// Each starts a new line, so that one torn by a crash spoils only itself.
void JobFiles::write_changes(Apid job, bool sync) {
  const GrowingFile file(path(job, "job"));
  try {
    for (auto& changes = unwritten_[job]; !changes.empty(); changes.pop_front())
      write_to(file.end(), O_APPEND, '\n' + protocol::to_json_text(changes.front()), false);
    if (sync) write_to(file.end(), O_APPEND, "", true);
  } catch (const std::system_error& error) {
    // The job was refused, or its file has been deleted. No later try would work.
    if (error.code() == std::errc::no_such_file_or_directory) unwritten_.erase(job);
    throw;
  }
  unwritten_.erase(job);
}

void JobFiles::write_refused() {
  work([this] {
    while (!unwritten_.empty()) write_changes(unwritten_.begin()->first, false);
  });
}

void JobFiles::add(Apid job, JobChange change) {
  work([this, job, change = std::move(change)] {
    // So that attempts to start a task do not pile up while the disk is full.
    std::erase_if(unwritten_[job], [&](const JobChange& old) {
      return old.ranges == change.ranges && !old.step && !change.step;
    });
    unwritten_[job].push_back(change);
    write_changes(job, false);
  });
}

void JobFiles::sync(Apid job, Storage::Saved saved) {
  work([this, job] { write_changes(job, true); }, std::move(saved));
}

void JobFiles::close(Apid job) {
  work([this, job] {
    write_changes(job, true);
    for (const char* ending : {"notes", "spec"}) GrowingFile(path(job, ending)).remove();
  });
}

void JobFiles::erase(Apid job) {
  work([this, job] {
    unwritten_.erase(job);
    for (const char* ending : {"job", "draft", "notes", "spec"})
      GrowingFile(path(job, ending)).remove();
  });
}

kernel::Identity JobFiles::identity_of(const Peer& peer) const {
  return kernel::identity_of(peer.pid, peer.uid, peer.groups);
}

kernel::ProcessId JobFiles::start_runner(const protocol::RunnerOrder& order) {
  reap();
  const Apid job = order.task.job;
  const auto null = kernel::Descriptor::open("/dev/null", O_RDWR);
  const auto spec = kernel::Descriptor::open(path(job, "spec"), O_RDONLY | O_NOFOLLOW);
  const auto notes = open_notes(job);
  static_assert(protocol::kSpecDescriptor == 3 && protocol::kNotesDescriptor == 4);
  const pid_t pid =
      spawn({.program = runner_,
             .arguments = {protocol::kRunnerName, fmt::format("{}", order.apid)},
             .environment = {{fmt::format("{}={}", protocol::kRunnerVariable, encode_order(order)),
                              "PSCHED_DIR=" + directory_.path()}},
             .descriptors = {null.get(), null.get(), null.get(), spec.get(), notes.get()}});
  runners_.insert(pid);
  return kernel::stat_process(pid).value_or(kernel::ProcessStat{{pid}}).id;
}

kernel::Descriptor JobFiles::open_notes(Apid job) const {
  return kernel::Descriptor::open(GrowingFile(path(job, "notes")).end(),
                                  O_WRONLY | O_APPEND | O_NOFOLLOW);
}

void JobFiles::reap() {
  std::erase_if(runners_, [](pid_t pid) { return waitpid(pid, nullptr, WNOHANG) != 0; });
}

std::vector<protocol::RunNote> JobFiles::notes(Apid job, std::optional<Apid> run) const {
  return protocol::decode_notes(GrowingFile(path(job, "notes")).read(), run);
}

}  // namespace psched::daemon

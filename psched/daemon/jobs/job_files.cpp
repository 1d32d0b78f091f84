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
constexpr std::size_t kRunsRemembered = 4096;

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
      database_(folder_ + "/jobs.db"),
      last_id_file_(fs::path(folder_).replace_filename("last-id")),
      runner_(kernel::program_directory() + "/aprun") {}

JobFiles::~JobFiles() {
  work([this] { commit(); });
  worker_.finish();
}

std::string JobFiles::path(Apid job, Apid slot) const {
  return path(job, fmt::format("{}.lease", slot));
}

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

// Version 1 kept each job in ID.job: its record and then its changes, a line of JSON each.
Job JobFiles::migrate(Apid id) {
  const std::string content = GrowingFile(path(id, "job")).read();
  const std::vector<std::string_view> lines = split(content, '\n');
  Job job(read_job_record(id, lines.empty() ? "" : lines.front()));
  unwritten_.created.push_back(job.record());
  for (auto line = lines.begin() + 1; line != lines.end(); ++line) {
    try {
      auto change = protocol::from_json_text<JobChange>(*line);
      job.apply(change);
      std::erase_if(change.ranges, [&](const auto& range) { return range.back() >= job.size(); });
      unwritten_.changes.emplace_back(id, std::move(change));
    } catch (const Error& error) {
      log::warning("a line of {} is passed over: {}", path(id, "job"), error.what());
    }
  }
  return job;
}

// It comes before any work, so the worker's own are still ours.
std::vector<Job> JobFiles::load() {
  const std::vector<std::string> names = kernel::list_directory(folder_);
  if (names.empty()) return {};
  make_folder();
  std::set<Apid> damaged;
  const auto leave = [&](Apid id, const char* cause) {
    damaged.insert(id);
    log::error("job {} in {} is left as it is, and not run: {}", id, folder_, cause);
  };
  std::vector<Job> jobs;
  try {
    if (const auto why = fs::exists(database_) ? kernel::foreign_writer(database_) : std::nullopt)
      throw Error("{}", *why);
    if (fs::exists(database_)) jobs = JobDatabase(database_).load(leave);
  } catch (const std::exception& error) {
    log::error("the jobs in {} are left as they are, and not run: {}", database_, error.what());
    return {};
  }
  for (const Job& job : jobs) known_.insert(job.id());
  for (const std::string& name : names) {
    const Apid id{kernel::leading_number(name)};
    try {
      if (!name.ends_with(".job") || damaged.contains(id)) continue;
      if (!known_.contains(id)) jobs.push_back(migrate(id));
      known_.insert(id);
      to_remove_.push_back(path(id, "job"));
    } catch (const std::exception& error) {
      leave(id, error.what());
    }
  }
  std::ranges::sort(jobs, {}, &Job::id);
  if (!damaged.empty()) last_loaded_ = *damaged.rbegin();
  remove_leftovers(names, jobs, damaged);
  work([] {});
  return jobs;
}

// Of jobs that have ended, or were never acknowledged.
void JobFiles::remove_leftovers(const std::vector<std::string>& names, const std::vector<Job>& jobs,
                                const std::set<Apid>& damaged) {
  for (const std::string& name : names) {
    const Apid id{kernel::leading_number(name)};
    if (id == Apid{} || damaged.contains(id) || name.find(".job") != std::string::npos) continue;
    const auto job = std::ranges::lower_bound(jobs, id, {}, &Job::id);
    const bool is_needed = job != jobs.end() && job->id() == id &&
                           (!job->has_ended() || (name.ends_with(".spec") && job->can_run_again()));
    if (!is_needed) to_remove_.push_back(folder_ + '/' + name);
    if (is_needed && name.ends_with(".lease")) inherited_leases_.emplace(id, folder_ + '/' + name);
  }
}

// All that is posted meanwhile goes into one transaction.
void JobFiles::work(Task task) {
  worker_.post([this, changes = std::exchange(changes_, {}), task = std::move(task)]() mutable {
    for (auto& [job, change] : changes) {
      if (!known_.contains(job)) continue;
      // So that attempts to start a task do not pile up while the disk is full.
      if (!last_problem_.empty() && !change.ranges.empty()) {
        std::erase_if(unwritten_.changes, [&job = job, &change = change](const auto& old) {
          return old.first == job && old.second.ranges == change.ranges;
        });
      }
      unwritten_.changes.emplace_back(job, std::move(change));
    }
    task();
    if (!std::exchange(commit_is_posted_, true)) worker_.post([this] { commit(); });
  });
}

void JobFiles::commit() {
  commit_is_posted_ = false;
  std::string problem;
  try {
    if (!unwritten_.empty()) JobDatabase(database_).write(unwritten_);
    unwritten_ = {};
    for (const std::string& file : std::exchange(to_remove_, {})) GrowingFile(file).remove();
  } catch (const std::exception& error) {
    problem = fmt::format("{} cannot be written: {}", database_, error.what());
    if (problem != last_problem_) log::warning("{}", problem);
    for (const Apid id : refusable_) {
      known_.erase(id);
      std::erase_if(unwritten_.created, [id](const JobRecord& record) { return record.id == id; });
      std::erase_if(unwritten_.changes, [id](const auto& change) { return change.first == id; });
      GrowingFile(path(id, "spec")).remove();
    }
    control_.post([this] {
      if (!retry_.pending()) retry_.after(kRewriteDelay, [this] { work([] {}); });
    });
  }
  refusable_.clear();
  last_problem_ = problem;
  for (Storage::Saved& saved : std::exchange(waiters_, {}))
    control_.post([saved = std::move(saved), problem] { saved(problem); });
}

Apid JobFiles::last_id() const {
  if (geteuid() == 0 && kernel::foreign_writer_along(last_id_file_)) return last_loaded_;
  const std::uint64_t last =
      kernel::leading_number(kernel::try_read_file(last_id_file_).value_or(""));
  return std::max(last_loaded_, Apid(last < UINT64_MAX / 4 ? last : 0));
}

// It needs no sync, as the database has the id for a month. Nor a lock: if two daemons give
// out one id at the same moment, the runners still keep the outputs apart.
void JobFiles::note_last_id(Apid id) const {
  const kernel::Descriptor file(
      open(last_id_file_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600));
  if (!file) return;
  if (id > last_id()) kernel::write_all(file.get(), fmt::format("{:<20}\n", number(id)));
}

void JobFiles::create(const JobRecord& record, std::string spec, Storage::Saved saved) {
  work([this, record, spec = std::move(spec), saved = std::move(saved)] {
    try {
      make_folder();
      note_last_id(Job(record).last_id());
      write_to(path(record.id, "notes"), O_CREAT | O_TRUNC, "", false);
      if (!spec.empty()) write_to(path(record.id, "spec"), O_CREAT | O_TRUNC, spec, true);
      sync_folder(folder_);
    } catch (const std::exception& error) {
      to_remove_.insert(to_remove_.end(), {path(record.id, "notes"), path(record.id, "spec")});
      return control_.post([saved, problem = std::string(error.what())] { saved(problem); });
    }
    known_.insert(record.id);
    refusable_.insert(record.id);
    unwritten_.created.push_back(record);
    waiters_.push_back(saved);
  });
}

void JobFiles::add(Apid job, JobChange change) {
  if (changes_.empty()) control_.post([this] { work([] {}); });
  changes_.emplace_back(job, std::move(change));
}

void JobFiles::sync(Apid /*job*/, Storage::Saved saved) {
  work([this, saved = std::move(saved)] { waiters_.push_back(saved); });
}

void JobFiles::close(Apid job, bool keeps_spec) {
  work([=, this] {
    to_remove_.push_back(path(job, "notes"));
    while (auto lease = inherited_leases_.extract(job))
      to_remove_.push_back(std::move(lease.mapped()));
    if (!keeps_spec) to_remove_.push_back(path(job, "spec"));
  });
}

void JobFiles::close_slot(Apid job, Apid slot) {
  work([=, this] { to_remove_.push_back(path(job, slot)); });
}

void JobFiles::erase(Apid job) {
  close(job, false);
  work([this, job] {
    if (known_.erase(job) > 0) unwritten_.erased.push_back(job);
  });
}

void JobFiles::read(std::vector<TaskSet> wanted, std::function<void(const Tasks&)> then) {
  work([this, wanted = std::move(wanted), then = std::move(then)] {
    Tasks found;
    try {
      const JobDatabase database(database_);
      for (const TaskSet& tasks : wanted) database.read(tasks, found);
    } catch (const std::exception& error) {
      log::warning("{} cannot be read: {}", database_, error.what());
    }
    for (const auto& [job, change] : unwritten_.changes) {
      const auto tasks = std::ranges::find(wanted, job, &TaskSet::job);
      if (tasks == wanted.end()) continue;
      const Positions& positions = tasks->positions.value();
      for (const auto& [first, last] : change.ranges) {
        for (auto at = std::ranges::lower_bound(positions, first);
             at != positions.end() && *at <= last; ++at)
          found[{job, *at}] = change.tasks;
      }
    }
    control_.post([then, found = std::move(found)] { then(found); });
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
  const auto notes =
      order.is_slot ? kernel::Descriptor::open(path(job, order.apid),
                                               O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW, 0600)
                    : open_notes(job);
  notes_from_[latest_runs_.emplace_back(order.apid)] = GrowingFile(path(job, "notes")).size();
  for (; latest_runs_.size() > kRunsRemembered; latest_runs_.pop_front())
    notes_from_.erase(latest_runs_.front());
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
                                  O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW, 0600);
}

void JobFiles::reap() {
  std::erase_if(runners_, [](pid_t pid) { return waitpid(pid, nullptr, WNOHANG) != 0; });
}

std::vector<protocol::RunNote> JobFiles::notes(Apid job, std::optional<Apid> run) const {
  // A job that is run anew has none until its next runner starts.
  if (!fs::exists(path(job, "notes"))) return {};
  const auto from = run ? notes_from_.find(*run) : notes_from_.end();
  const Bytes skipped = from == notes_from_.end() ? 0 : from->second;
  return protocol::decode_notes(GrowingFile(path(job, "notes")).read(skipped), run);
}

std::vector<protocol::RunNote> JobFiles::notes_of_slot(Apid job, Apid slot) const {
  return protocol::decode_notes(kernel::read_file(path(job, slot), kMiB / 2), slot);
}

}  // namespace psched::daemon

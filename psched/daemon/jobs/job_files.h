// Detached jobs as files, in a folder that only the daemon's user can enter:
//   ID.job    the job's record and then its changes, a line of JSON each. Only the daemon opens it.
//   ID.spec   what its owner submitted, which the daemon never reads.
//   ID.notes  its runners' notes.
// The first and the last are GrowingFiles. Beside the folder, `last-id` has JobStore::last_id().
// They are not in the database, which a personal daemon keeps in its run directory, and which
// runners could not write to. Whatever is lost from the end of ID.job is found again in ID.notes.
#pragma once

#include <deque>
#include <map>
#include <set>

#include "psched/daemon/jobs/job_store.h"
#include "psched/daemon/runtime/event_loop.h"
#include "psched/protocol/run_directory.h"

namespace psched::daemon {

// It outlasts a reboot.
std::string queue_folder(const protocol::RunDirectory& directory);

class JobFiles final : public JobStore {
 public:
  JobFiles(Loop& control, const protocol::RunDirectory& directory);

  std::vector<Job> load() override;
  Apid last_id() const override;
  void create(const JobRecord& record, std::string spec, Storage::Saved saved) override;
  void sync(Apid job, Storage::Saved saved) override;
  void add(Apid job, JobChange change) override;
  void close(Apid job) override;
  void erase(Apid job) override;

  kernel::Identity identity_of(const Peer& peer) const override;
  kernel::ProcessId start_runner(const protocol::RunnerOrder& order) override;
  kernel::Descriptor open_notes(Apid job) const override;
  std::vector<protocol::RunNote> notes(Apid job, std::optional<Apid> run) const override;

  // Collects the runners that have ended.
  void reap();

 private:
  std::string path(Apid job, std::string_view ending) const;
  void check_folder() const;
  void make_folder() const;
  Job read_job(Apid id) const;
  void note_last_id(Apid id) const;
  void write_changes(Apid job, bool sync);
  void write_refused();
  void work(Task task, Storage::Saved saved = {});

  Loop& control_;
  const protocol::RunDirectory directory_;
  const std::string folder_;
  const std::string last_id_file_;
  const std::string runner_;
  std::set<pid_t> runners_;
  Timer retry_{control_};
  // The worker's own: the changes that a full disk has refused so far, and its last complaint.
  std::map<Apid, std::deque<JobChange>> unwritten_;
  std::string last_problem_;
  Worker worker_{"queue"};
};

}  // namespace psched::daemon

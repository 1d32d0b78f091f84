// Detached jobs, in a folder that only the daemon's user can enter:
//   jobs.db          the JobDatabase.
//   ID.spec          what its owner submitted, which the daemon never reads.
//   ID.notes         its runners' notes, as a GrowingFile.
//   ID.APID.lease    the notes of one slot's worker, on its present lease.
// The last three are for runners, which become the owner and so could not open the database. They
// get a descriptor. Beside the folder, `last-id` has JobStore::last_id().
#pragma once

#include <map>
#include <set>

#include "psched/daemon/jobs/job_database.h"
#include "psched/daemon/runtime/event_loop.h"
#include "psched/protocol/run_directory.h"

namespace psched::daemon {

// It outlasts a reboot.
std::string queue_folder(const protocol::RunDirectory& directory);

class JobFiles final : public JobStore {
 public:
  JobFiles(Loop& control, const protocol::RunDirectory& directory);
  ~JobFiles() override;

  std::vector<Job> load() override;
  Apid last_id() const override;
  void create(const JobRecord& record, std::string spec, Storage::Saved saved) override;
  void sync(Apid job, Storage::Saved saved) override;
  void add(Apid job, JobChange change) override;
  void close(Apid job, bool keeps_spec) override;
  void close_slot(Apid job, Apid slot) override;
  void erase(Apid job) override;
  void read(std::vector<TaskSet> wanted, std::function<void(const Tasks&)> then) override;

  kernel::Identity identity_of(const Peer& peer) const override;
  kernel::ProcessId start_runner(const protocol::RunnerOrder& order) override;
  kernel::Descriptor open_notes(Apid job) const override;
  std::vector<protocol::RunNote> notes(Apid job, std::optional<Apid> run) const override;
  std::vector<protocol::RunNote> notes_of_slot(Apid job, Apid slot) const override;

  // Collects the runners that have ended.
  void reap();

 private:
  std::string path(Apid job, std::string_view ending) const;
  void check_folder() const;
  void make_folder() const;
  std::string path(Apid job, Apid slot) const;
  Job migrate(Apid id);
  void remove_leftovers(const std::vector<std::string>& names, const std::vector<Job>& jobs,
                        const std::set<Apid>& damaged);
  void note_last_id(Apid id) const;
  // Runs `task` on the worker, after the changes so far, and then has all that written.
  void work(Task task);
  void commit();

  Loop& control_;
  const protocol::RunDirectory directory_;
  const std::string folder_;
  const std::string database_;
  const std::string last_id_file_;
  const std::string runner_;
  Apid last_loaded_{};
  std::set<pid_t> runners_;
  // By run, for the latest: where in its job's notes its own begin at the earliest.
  std::map<Apid, Bytes> notes_from_;
  std::deque<Apid> latest_runs_;
  std::vector<std::pair<Apid, JobChange>> changes_;  // That the worker has yet to get.
  Timer retry_{control_};

  // The worker's own. What a full disk refuses stays here.
  JobDatabase::Batch unwritten_;
  std::set<Apid> known_;      // Those that are in the database, or on their way there.
  std::set<Apid> refusable_;  // New jobs, which are not tried again.
  std::vector<std::string> to_remove_;
  std::multimap<Apid, std::string> inherited_leases_;  // By job. Their slots may be long gone.
  std::vector<Storage::Saved> waiters_;
  bool commit_is_posted_ = false;
  std::string last_problem_;
  Worker worker_{"queue"};
};

}  // namespace psched::daemon

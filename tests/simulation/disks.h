// The journal, the database and the files of detached jobs. Each can be full. What the real ones
// leave to a thread is left to one here, and is lost in a crash.
#pragma once

#include "daemon_process.h"
#include "fake_job_store.h"
#include "fakes.h"

namespace psched::daemon::simulation {

// Without what lasts only as long as the daemon does.
AppRecord as_stored(AppRecord record);

// FakeStorage::full is the journal's.
class LaggingStorage final : public FakeStorage {
 public:
  explicit LaggingStorage(DaemonProcess& daemon) : daemon_(daemon), batch_(daemon) {}

  using FakeStorage::add;
  using FakeStorage::save;
  bool save(AppRecord& record) override;
  void add(protocol::Account account) override;
  void save(const db::PersistentState& state, Saved saved) override;
  Apid last_apid() const override { return last_apid_; }
  void count_used(Apid apid) override;

  void lose_unwritten();
  bool has_account(Apid apid) const;

  bool database_is_full = false;

 private:
  void write_soon();
  void write();

  DaemonProcess& daemon_;
  Thread& thread_ = daemon_.add_thread(10ms);
  Timer batch_;
  std::vector<protocol::Account> unwritten_;
  Apid last_apid_{};
};

class LaggingJobStore final : public FakeJobStore {
 public:
  LaggingJobStore(DaemonProcess& daemon, FakeKernel& kernel)
      : FakeJobStore(daemon, kernel), daemon_(daemon) {}

  std::vector<Job> load() override;
  void create(const JobRecord& record, std::string spec, Storage::Saved saved) override;
  void sync(Apid job, Storage::Saved saved) override;
  void add(Apid job, JobChange change) override;
  void close(Apid job, bool keeps_spec) override;
  kernel::ProcessId start_runner(const protocol::RunnerOrder& order) override;
  kernel::Descriptor open_notes(Apid job) const override;

  // For runners. False if the disk refuses it.
  bool add_note(Apid job, protocol::RunNote note);

  bool read_only = false;  // While there is a problem, files cannot even be opened.
  std::function<void(const Runner&)> on_runner;

 private:
  bool write_changes(Apid job);
  void write_refused();

  DaemonProcess& daemon_;
  Thread& thread_ = daemon_.add_thread(10ms);
  Timer retry_{daemon_};
  std::map<Apid, std::vector<JobChange>> unwritten_;
};

}  // namespace psched::daemon::simulation

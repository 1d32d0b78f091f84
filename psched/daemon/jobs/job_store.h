// Where detached jobs are kept through a reboot, and how their runners are started. JobFiles is the
// real one. What is written is written in the order of the calls, on another thread.
#pragma once

#include <string>
#include <vector>

#include "psched/daemon/jobs/job.h"
#include "psched/daemon/rpc/peer.h"
#include "psched/daemon/storage/storage.h"
#include "psched/protocol/runner.h"

namespace psched::daemon {

class JobStore : public Interface {
 public:
  // By id, with their changes applied.
  virtual std::vector<Job> load() = 0;

  // The highest id of any job so far, forgotten ones too. A user's daemons share it, on all hosts
  // that share their home: ids name output files.
  virtual Apid last_id() const = 0;
  // Both call back once it is on the disk, or cannot be.
  virtual void create(const JobRecord& record, std::string spec, Storage::Saved saved) = 0;
  virtual void sync(Apid job, Storage::Saved saved) = 0;
  // What the disk refuses is written once it can be.
  virtual void add(Apid job, JobChange change) = 0;
  // These two drop what only runners needed, once the changes so far are on the disk.
  virtual void close(Apid job, bool keeps_spec) = 0;
  virtual void close_slot(Apid job, Apid slot) = 0;
  virtual void erase(Apid job) = 0;
  // Calls back with those of the tasks that it can read, as the changes so far have left them.
  using Tasks = std::map<std::pair<Apid, unsigned>, TaskRecord>;
  virtual void read(std::vector<TaskSet> wanted, std::function<void(const Tasks&)> then) = 0;

  virtual kernel::Identity identity_of(const Peer& peer) const = 0;
  virtual kernel::ProcessId start_runner(const protocol::RunnerOrder& order) = 0;
  // For whoever stands in for the runner of a restored task.
  virtual kernel::Descriptor open_notes(Apid job) const = 0;
  // Of one run, or of all. Throws if they cannot be read.
  virtual std::vector<protocol::RunNote> notes(Apid job, std::optional<Apid> run) const = 0;
  virtual std::vector<protocol::RunNote> notes_of_slot(Apid job, Apid slot) const = 0;
};

}  // namespace psched::daemon

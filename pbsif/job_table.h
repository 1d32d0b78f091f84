// The job limits table: which Unix sessions belong to which batch job, and that job's resources.
//
// It is a file that readers map and never lock. A writer replaces it whole, by rename, and takes
// turns with other writers through flock, so one that is killed leaves the old table and no lock.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "limits/domain.h"
#include "pbsif/resources.h"

namespace psched::pbsif {

// The Slurm step that a session is.
struct Step {
  std::string name;       // "JOB.STEP"
  unsigned tasks = 0;     // On this host. A batch script has none.
  bool spanning = false;  // Its slices are aligned with its job's on other hosts.

  bool operator==(const Step&) const = default;
};

// A session's id, with what tells it from a later session that has the same one.
struct Session {
  int id = 0;
  std::uint64_t leader_started = 0;  // In clock ticks since boot; zero once the leader is gone.
  std::uint64_t serial = 0;          // The kernel's autogroup number; zero if it keeps none.
  std::optional<Step> step;

  // Whether `seen`, as it is now, is the session that was published as this.
  bool continues_as(const Session& seen) const;
  bool operator==(const Session&) const = default;
};

// What the batch system asked for while the daemon could not be told.
PSCHED_ENUM(Pending, nothing, suspend, resume);

struct Allocation {
  Resources resources;
  bool interactive = false;
  limits::Domain domain = limits::Domain::BC;  // Of its sessions.
  Time published;
  std::vector<Session> sessions;
  // A table of version 1 has none of what follows.
  std::optional<UserId> owner;
  std::vector<std::uint64_t> marks;  // Those that its processes carry; nearly always one.
  unsigned ncpus = 0;                // The most SSPs that it may hold at once; zero for no limit.
  Pending pending = Pending::nothing;
};

// By job id.
using AllocationTable = std::map<std::string, Allocation>;

// Throws Error unless the table can hold this id and it is safe to print.
void check_job_id(std::string_view id);
// The job's number, if `step` is Slurm's name for a step of `job`.
std::optional<std::uint64_t> slurm_job_of(std::string_view step, std::string_view job);

std::string encode_table(const AllocationTable& table);
// Throws Error for a table that is damaged or of a later version.
AllocationTable decode_table(std::string_view bytes);
// The same for a `table` that came from `before`, decoding only the rows that differ. If it throws,
// nothing has changed.
void decode_changes(AllocationTable& table, std::string_view before, std::string_view bytes);

class AllocationReader {
 public:
  explicit AllocationReader(std::string path);
  ~AllocationReader();

  // Decodes the file only if it has changed. A missing one is empty. If it cannot be read, this
  // is the last table that could, and problem() says why.
  const AllocationTable& read();
  const std::string& problem() const { return problem_; }

 private:
  class File;

  std::string path_;
  std::unique_ptr<File> file_;
  std::string bytes_;  // What the table came from.
  AllocationTable table_;
  std::string problem_;
};

// Throws Error unless the caller is root or owns the table's directory.
void check_may_update(const std::string& path);

// Changes the table. A damaged one is set aside, so that jobs can still start; what is returned
// then says so.
std::optional<std::string> update_table(const std::string& path,
                                        const std::function<void(AllocationTable&)>& change);

}  // namespace psched::pbsif

// The daemon's view of allocations and limits: which batch job an aprun is in, what it may use, and
// the pools that it counts in. For one thread at a time.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "config/settings.h"
#include "gang/api/scheduler.h"
#include "kernel_iface/process.h"
#include "limits/database.h"
#include "limits/processors.h"
#include "limits/totals.h"
#include "pbsif/job_table.h"
#include "psched/protocol/messages.h"
#include "psched/protocol/run_directory.h"

namespace psched::allocations {

struct Applicant {
  Apid apid{};
  gang::Request request;
  UserId uid = 0;
  std::string user;
  std::vector<std::string> groups;
  std::vector<kernel::ProcessStat> ancestry;  // aprun first.
  std::optional<Duration> cpu_time;           // -t
  std::optional<Bytes> core_size;             // -c core=
  std::optional<protocol::StepTask> task;     // What it claims to be.
  unsigned cpus_held = 0;                     // See Scheduler::cpus_held().
};

struct Constraints {
  std::string job;     // Empty outside one.
  std::string domain;  // "IA" or "BA".
  protocol::ProcessLimits limits;
  std::optional<protocol::ProcessLimit> resident;  // For each process; -m is not counted in.
  std::vector<gang::LimitStatus> listed;
  limits::ProcessorLimit job_limit;  // On all the job's applications together.
  unsigned job_ncpus = 0;            // The same, in SSPs whatever their kind; zero for no limit.
  unsigned job_ngpus = 0;            // The most GPUs that they may have together.
  std::string warning;               // For the log, if the job table could not be read.
  // The job whose slices are aligned across hosts. It is stored with the posting.
  std::optional<std::uint64_t> spanning_job;

  unsigned cpus_held = 0;
  // The --time that it gets for want of its own, and the line that says so.
  std::optional<Duration> time;
  std::string time_source;
  PSCHED_FIELDS(job, domain, limits, resident, listed, job_limit, job_ncpus, job_ngpus, cpus_held)
};

// Rewrites the request as its terms have it.
void apply(const Constraints& constraints, gang::Posting& posting);

// Reads a limits file; an empty path gives no limits.
limits::Database load_limits(const std::string& path);

class Allocations {
 public:
  explicit Allocations(const protocol::RunDirectory& directory) : table_(directory.job_table()) {}

  // Reads the limits file again. If it throws, nothing has changed.
  void configure(const Settings& settings);

  const limits::Database& database() const { return database_; }
  // What it counts for in a pool.
  gang::Amounts amounts_of(const gang::Request& request, const Constraints& constraints) const;
  // With the pools of its batch job, its owner and their groups.
  gang::Claim claim_of(const gang::Posting& posting, const Constraints& constraints) const;
  std::vector<limits::Quota> quotas_of(const gang::Posting& posting) const;
  // Throws if it would be past a total even by itself.
  void check_totals(const gang::Posting& posting, const Constraints& constraints) const;
  // Takes in a change to the table as it is made, so that no request has many to decode.
  void read_table();

  // Whether the job was suspended or resumed while no daemon could be told. None if neither.
  std::optional<bool> missed_suspension(const std::string& job) const;

  // Throws Error if it could never fit its limits, or is not the step that it claims to be.
  Constraints constraints(const Applicant& applicant) const;

  // An application of this batch job has been launched, which may be a new peak.
  void note_launch(const std::string& job, const gang::Scheduler& scheduler);
  // An empty `job` means the one that the ancestry is in. Throws Error for an unknown job, and
  // while /Global/UseQueueLimits is 0.
  protocol::JobReport report(const std::string& job,
                             const std::vector<kernel::ProcessStat>& ancestry,
                             const gang::Scheduler& scheduler) const;

 private:
  limits::Processors processors_of(const gang::Request& request,
                                   const Constraints& constraints) const;
  void check_processors(const gang::Request& request, const Constraints& constraints,
                        const limits::Limits& limits) const;
  void lift_command_limits(const Applicant& applicant, protocol::ProcessLimits& lifted) const;
  gang::PoolLimits pool_of(const Constraints& constraints) const;
  std::string_view fewer_cpus(const gang::Request& request, const Constraints& constraints) const;
  unsigned load_of(limits::Processors use) const;

  mutable pbsif::AllocationReader table_;
  limits::Database database_;
  limits::QueueLimits queue_limits_ = limits::QueueLimits::ignored;
  unsigned ssps_per_msp_ = 4;
  std::map<std::string, unsigned> peak_loads_;  // By job.
};

}  // namespace psched::allocations

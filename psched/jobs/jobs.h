// The daemon's view of batch jobs and limits: which job an aprun is in, what it may use, and
// whether it has to wait for that job's other applications. For one thread at a time.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "config/settings.h"
#include "gang/api/request.h"
#include "gang/api/snapshot.h"
#include "kernel_iface/process.h"
#include "limits/database.h"
#include "limits/processors.h"
#include "limits/totals.h"
#include "pbsif/job_table.h"
#include "psched/protocol/messages.h"
#include "psched/protocol/run_directory.h"

namespace psched::jobs {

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

struct Terms {
  std::string job;     // Empty outside one.
  std::string domain;  // "IA" or "BA".
  protocol::ProcessLimits limits;
  std::optional<protocol::ProcessLimit> resident;  // For each process; -m is not counted in.
  std::vector<gang::LimitStatus> listed;
  limits::ProcessorLimit job_limit;  // On all the job's applications together.
  unsigned job_ncpus = 0;            // The same, in SSPs whatever their kind; zero for no limit.
  std::string warning;               // For the log, if the job table could not be read.
  // The job whose slices are aligned across hosts. It is stored with the posting.
  std::optional<std::uint64_t> spanning_job;

  unsigned cpus_held = 0;
  // The --time that it gets for want of its own, and the line that says so.
  std::optional<Duration> time;
  std::string time_source;
  PSCHED_FIELDS(job, domain, limits, resident, listed, job_limit, job_ncpus, cpus_held)
};

// Rewrites the request as its terms have it.
void apply(const Terms& terms, gang::Posting& posting);

// Reads a limits file; an empty path gives no limits.
limits::Database load_limits(const std::string& path);

class Jobs {
 public:
  explicit Jobs(const protocol::RunDirectory& directory) : table_(directory.job_table()) {}

  // Reads the limits file again. If it throws, nothing has changed.
  void configure(const Settings& settings);

  const limits::Database& database() const { return database_; }
  // What it counts for against a total.
  limits::Demand demand_of(const gang::Request& request, const Terms& terms) const;
  // Takes in a change to the table as it is made, so that no request has many to decode.
  void read_table();

  // Whether the job was suspended or resumed while no daemon could be told. None if neither.
  std::optional<bool> missed_suspension(const std::string& job) const;

  // Throws Error if it could never fit its limits, or is not the step that it claims to be.
  Terms terms(const Applicant& applicant) const;

  // Counts it against its job, or says why it has to wait for the job's other applications. Ask
  // again after one of them ends; nothing is counted twice. `force` is for adopting one that runs.
  std::optional<std::string> admit(Apid apid, const gang::Request& request, const Terms& terms,
                                   bool force = false);
  // The job's limit that it would still be short of, once every application but these had ended.
  std::optional<std::string> shortage_beside(const gang::Request& request, const Terms& terms,
                                             const std::set<Apid>& staying) const;
  // Harmless if it was never admitted.
  void release(Apid apid);

  // An empty `job` means the one that the ancestry is in. Throws Error for an unknown job, and
  // while /Global/UseQueueLimits is 0.
  protocol::JobReport report(const std::string& job,
                             const std::vector<kernel::ProcessStat>& ancestry) const;

 private:
  limits::Processors processors_of(const gang::Request& request, const Terms& terms) const;
  void check_processors(const gang::Request& request, const Terms& terms,
                        const limits::Limits& limits) const;
  void lift_command_limits(const Applicant& applicant, protocol::ProcessLimits& lifted) const;
  limits::Processors use_of(const std::string& job) const;
  unsigned load_of(limits::Processors use) const;

  mutable pbsif::JobTableReader table_;
  limits::Database database_;
  limits::QueueLimits queue_limits_ = limits::QueueLimits::ignored;
  unsigned ssps_per_msp_ = 4;
  std::map<std::string, std::map<Apid, limits::Processors>> admitted_;  // By job.
  std::map<Apid, std::string> jobs_of_admitted_;
  std::map<std::string, unsigned> peak_loads_;  // By job.
};

}  // namespace psched::jobs

// Puts each application in its pools, and keeps what they have in use equal to the sum of their
// launched applications.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <tuple>

#include "gang/state/application.h"

namespace psched::gang {

class PoolLedger {
 public:
  PoolLedger(const Machine& machine, const Site& site)
      : machine_cpus_(machine.cpus().size()), site_(site) {}

  const Pool& machine() const { return *machine_; }
  const Pool* find(const std::string& name) const;
  // Those that have a limit on memory.
  const std::map<std::string, const Pool*>& limiting_memory() const { return limiting_memory_; }
  // Fills in its demand and the pools that it would join, and counts it in none.
  void preview(Application& app, const Claim& claim) const;

  void configure(const Settings& settings);
  // `eligible` are the CPUs that it could be placed on.
  void add(Application& app, const Claim& claim, const CpuSet& eligible);
  void remove(Application& app);
  // Counts a launched application anew from its record.
  void update(Application& app);

 private:
  // The owner, the array, the program, the depth of nesting, the width, and two for the CPUs.
  using JobKey = std::tuple<UserId, Apid, std::string, std::size_t, unsigned, Cpu, unsigned>;

  std::vector<PoolLimits> pools_of(const Application& app, const Claim& claim) const;
  static JobKey key_of(const Application& app, const Claim& claim, const CpuSet& eligible);
  std::shared_ptr<Job> find_job(const JobKey& key, const Application& app) const;
  void join_job(Application& app, const Claim& claim, const CpuSet& eligible);
  static void count(Application& app, const Amounts& amounts);

  unsigned machine_cpus_;
  const Site& site_;
  std::shared_ptr<Pool> machine_ = std::make_shared<Pool>();
  std::map<std::string, std::shared_ptr<Pool>> pools_;
  std::map<std::string, const Pool*> limiting_memory_;
  std::map<JobKey, std::weak_ptr<Job>> jobs_;
  std::size_t prune_jobs_at_ = 0;
};

}  // namespace psched::gang

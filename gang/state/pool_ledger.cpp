#include "gang/state/pool_ledger.h"

#include <algorithm>

#include "config/spelling.h"
#include "gang/state/memory_ledger.h"

namespace psched::gang {
namespace {

// Loads for each CPU. The first leaves one application waiting for each that ends, so that no CPU
// idles. Up to the second, a loop's applications all start at once, as they would without psched.
constexpr std::uint64_t kUsableLoad = 2 * kLoadOfCpu;
constexpr std::uint64_t kFloodingLoad = 16 * kLoadOfCpu;
// However little a job's applications have used so far, only so many more start on trust.
constexpr std::uint64_t kLeastLoad = kLoadOfCpu / 8;
constexpr Duration kLongestPauseInLoop = std::chrono::seconds(2);

Amounts demand_of(const Application& app, const Claim& claim, const Site& site) {
  Amounts demand = claim.amounts;
  demand[Resource::load] = app.request().width() * kLoadOfCpu;
  // Without -m it needs some memory too.
  demand[Resource::memory] = std::max<Bytes>(demand[Resource::memory], 1);
  demand[Resource::gpus] = site.gpus().amount_of(app.request());
  demand[Resource::gasids] = app.request().accelerated ? 1 : 0;
  demand[Resource::running] = demand[Resource::tasks] = 1;
  return demand;
}

// An aprun that sleeps counts as nothing, since it may be waiting for one that is posted.
std::uint64_t count_load(const Application& app) {
  const std::uint64_t least = app.cpus.size() * kLeastLoad;
  if (!app.activity && !app.asleep && !app.suspended)
    return std::clamp(app.job->usual_load, least, app.cpus.size() * kLoadOfCpu);
  const auto load = static_cast<std::uint64_t>(app.load() * kLoadOfCpu);
  if (app.job->ages_as_one) app.job->usual_load = load;
  return app.detached ? std::max(load, least) : load;
}

}  // namespace

void PoolLedger::configure(const Settings& settings) {
  machine_->name = "this machine";
  machine_->limits = {{Resource::gasids, static_cast<std::uint64_t>(settings.gasids),
                       counted(settings.gasids, "global address space id") + " (GASID), for -A"}};
}

const Pool* PoolLedger::find(const std::string& name) const {
  const auto found = pools_.find(name);
  return found == pools_.end() ? nullptr : found->second.get();
}

std::vector<PoolLimits> PoolLedger::pools_of(const Application& app, const Claim& claim) const {
  std::vector<PoolLimits> pools = claim.pools;
  if (claim.detached) {
    pools.push_back({fmt::format("the jobs of user {}", app.posting.uid),
                     {{Resource::load, kFloodingLoad * machine_cpus_}}});
  }
  return pools;
}

PoolLedger::JobKey PoolLedger::key_of(const Application& app, const Claim& claim,
                                      const CpuSet& eligible) {
  const Posting& posting = app.posting;
  if (claim.array != Apid{}) return {posting.uid, claim.array, "", 0, 0, 0, 0};
  if (claim.detached) return {posting.uid, {}, "", 0, 0, *eligible.begin(), eligible.size()};
  // The depth counts because drivers that fill their CPUs must not keep out what they start.
  return {posting.uid,           {},
          posting.program,       posting.parents.size(),
          app.request().width(), *eligible.begin(),
          eligible.size()};
}

std::shared_ptr<Job> PoolLedger::find_job(const JobKey& key, const Application& app) const {
  const auto found = jobs_.find(key);
  std::shared_ptr<Job> job = found == jobs_.end() ? nullptr : found->second.lock();
  if (!job || app.detached) return job;
  // A batch system meters its own jobs.
  const bool loops = !app.posting.program.empty() && !app.posting.batch &&
                     app.posting.posted - job->last_posted <= kLongestPauseInLoop;
  return loops ? job : nullptr;
}

void PoolLedger::join_job(Application& app, const Claim& claim, const CpuSet& eligible) {
  const JobKey key = key_of(app, claim, eligible);
  app.job = find_job(key, app);
  if (!app.job) {
    if (jobs_.size() >= prune_jobs_at_) {
      std::erase_if(jobs_, [](const auto& entry) { return entry.second.expired(); });
      prune_jobs_at_ = 2 * jobs_.size() + 1;
    }
    jobs_[key] = app.job = std::make_shared<Job>();
    app.job->pool.limits = {{Resource::load, UINT64_MAX}, {Resource::tasks, UINT64_MAX}};
  }
  Job& job = *app.job;
  job.last_posted = app.posting.posted;
  const std::uint64_t wanted =
      job.pool.used[Resource::load] +
      (job.pool.posted + 1) * std::min(app.demand[Resource::load], job.usual_load);
  job.ages_as_one |=
      claim.detached ? claim.array != Apid{} : wanted > kFloodingLoad * eligible.size();
  if (claim.detached || job.ages_as_one)
    job.pool.limits.front().most = kUsableLoad * eligible.size();
  if (claim.most_at_once > 0) job.pool.limits.back().most = claim.most_at_once;
}

void PoolLedger::preview(Application& app, const Claim& claim) const {
  app.demand = demand_of(app, claim, site_);
  app.detached = claim.detached;
  app.job = find_job(key_of(app, claim, app.shape->options.front().cpus), app);
  if (app.job) app.pools.emplace_back(app.job, &app.job->pool);
  if (app.request().accelerated) app.pools.push_back(machine_);
  for (const PoolLimits& limits : pools_of(app, claim)) {
    const auto found = pools_.find(limits.name);
    app.pools.push_back(found == pools_.end() ? std::make_shared<Pool>(Pool{limits})
                                              : found->second);
  }
}

void PoolLedger::add(Application& app, const Claim& claim, const CpuSet& eligible) {
  app.demand = demand_of(app, claim, site_);
  app.detached = claim.detached;
  join_job(app, claim, eligible);
  app.pools = {{app.job, &app.job->pool}};
  if (app.request().accelerated) app.pools.push_back(machine_);
  for (PoolLimits& limits : pools_of(app, claim)) {
    std::shared_ptr<Pool>& pool = pools_[limits.name];
    if (!pool) pool = std::make_shared<Pool>();
    static_cast<PoolLimits&>(*pool) = std::move(limits);
    limiting_memory_.erase(pool->name);
    if (pool->limit_on(Resource::memory) != nullptr) limiting_memory_[pool->name] = pool.get();
    app.pools.push_back(pool);
  }
  for (const auto& pool : app.pools) {
    ++pool->members;
    if (!app.detached) ++pool->posted;
  }
}

void PoolLedger::remove(Application& app) {
  count(app, {});
  for (const auto& pool : std::exchange(app.pools, {})) {
    if (pool->launched.erase(app.apid()) == 0 && !app.detached) --pool->posted;
    if (--pool->members > 0) continue;
    limiting_memory_.erase(pool->name);
    pools_.erase(pool->name);
  }
}

void PoolLedger::update(Application& app) {
  const Amounts before = app.counted;
  if (before[Resource::running] == 0) {
    for (const auto& pool : app.pools) {
      pool->launched.emplace(app.apid(), &app);
      if (!app.detached) --pool->posted;
    }
  }
  Amounts now = app.demand;
  now[Resource::load] = count_load(app);
  const Bytes claimed = app.request().declares_memory() ? app.demand[Resource::memory] : 0;
  now[Resource::memory] =
      std::max({claimed, app.footprint.size, app.footprint.kept.bytes, app.gpus.least_charge});
  if (app.parked == Parked::in_swap) now[Resource::memory] = 0;
  if (now != before) count(app, now);
}

void PoolLedger::count(Application& app, const Amounts& amounts) {
  (app.user->held += amounts) -= app.counted;
  for (const auto& pool : app.pools) (pool->used += amounts) -= app.counted;
  app.counted = amounts;
}

}  // namespace psched::gang

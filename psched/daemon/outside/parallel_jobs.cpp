#include "psched/daemon/outside/parallel_jobs.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "config/text.h"

namespace psched::daemon {
namespace {

using Family = std::vector<const ProcessSample*>;

// Within one user's login: those that share memory or an application, directly or through others.
std::map<std::size_t, Family> families_of(const Family& all) {
  std::vector<std::size_t> leaders(all.size());
  std::iota(leaders.begin(), leaders.end(), 0);
  const auto leader_of = [&](std::size_t at) {
    while (leaders[at] != at) at = leaders[at] = leaders[leaders[at]];
    return at;
  };
  std::map<std::string, std::size_t> first_with;
  for (std::size_t at = 0; at < all.size(); ++at) {
    const LoginProcess& login = *all[at]->login;
    const auto join = [&](std::string_view bond) {
      const std::string key = fmt::format("{} {} {}", all[at]->uid, login.session, bond);
      leaders[leader_of(at)] = leader_of(first_with.try_emplace(key, at).first->second);
    };
    std::ranges::for_each(login.shared_memory, join);
    if (login.apid) join(fmt::to_string(*login.apid));
  }
  std::map<std::size_t, Family> families;
  for (std::size_t at = 0; at < all.size(); ++at) families[leader_of(at)].push_back(all[at]);
  return families;
}

// Turns lower every thread's demand alike, so those of a job that has them count against its
// busiest.
double least_busy_demand(const Family& family) {
  constexpr double kBusy = 0.4;
  double most = 0;
  for (const ProcessSample* sample : family) {
    if (!sample->controlled && !sample->login->apid) return kBusy;
    for (const ThreadUse& thread : sample->login->threads) most = std::max(most, thread.demand);
  }
  return kBusy * most;
}

ParallelJob job_of(const Family& family) {
  const double least = least_busy_demand(family);
  ParallelJob job;
  double demand = 0;
  unsigned spinning = 0;
  for (const ProcessSample* sample : family) {
    ParallelJob::Process process{sample};
    for (const ThreadUse& thread : sample->login->threads) {
      if (thread.demand < least) continue;
      process.busy.push_back(thread);
      demand += thread.demand;
      job.waiting += thread.waiting;
      spinning += thread.may_spin ? 1 : 0;
    }
    job.busy_threads += static_cast<unsigned>(process.busy.size());
    if (!process.busy.empty()) job.processes.push_back(std::move(process));
  }
  if (demand > 0) job.waiting /= demand;
  job.may_spin = spinning >= 2;
  return job;
}

// Hands out the managed CPUs to threads.
class Seating {
 public:
  explicit Seating(const Hardware& hardware) {
    for (const Hardware::Processor& cpu : hardware.cpus) cores_[cpu.id] = cpu.core;
    for (const Hardware::Processor& cpu : hardware.cpus) managed_.insert(cpu.id);
  }

  const CpuSet& managed() const { return managed_; }
  const CpuSet& taken() const { return taken_; }

  // Empty if none is left. A thread that is bound to a core keeps all of it.
  CpuSet take(const CpuSet& mask, Cpu last_cpu) {
    CpuSet free = (mask & managed_) - taken_;
    if (free.empty()) return free;
    const auto shares_core = [&](Cpu cpu) { return cores_.at(cpu) == cores_.at(*free.begin()); };
    if (!managed_.includes(mask) || !std::ranges::all_of(mask, shares_core)) {
      const auto next = std::ranges::find_if(free, [&](Cpu cpu) { return cpu >= last_cpu; });
      free = CpuSet{next == free.end() ? *free.begin() : *next};
    }
    taken_ |= free;
    return free;
  }

 private:
  std::map<Cpu, unsigned> cores_;
  CpuSet managed_;
  CpuSet taken_;
};

gang::Place place_with(const CpuSet& cpus) { return {.cpus = {cpus.begin(), cpus.end()}}; }

}  // namespace

kernel::Masks ParallelJob::masks() const {
  std::map<pid_t, kernel::ThreadMasks> all;
  for (const Process& process : processes)
    all[process.sample->stat.id.pid] = process.sample->login->masks;
  return kernel::Masks::of(all);
}

std::vector<ParallelJob> parallel_jobs_in(const std::vector<BusyProcess>& busy) {
  Family all;
  for (const BusyProcess& process : busy) {
    const auto& login = process.sample.login;
    if (login && !login->is_spared && !login->threads.empty()) all.push_back(&process.sample);
  }
  std::ranges::sort(all, {}, [](const ProcessSample* sample) { return sample->stat.id.pid; });
  std::vector<ParallelJob> jobs;
  for (const auto& [leader, family] : families_of(all)) {
    if (ParallelJob job = job_of(family); job.busy_threads >= 2) jobs.push_back(std::move(job));
  }
  return jobs;
}

std::optional<gang::Places> places_of(const ParallelJob& job, const Hardware& hardware) {
  struct Thread {
    std::size_t process = 0;
    const CpuSet* mask = nullptr;
    Cpu last_cpu = 0;
  };
  std::vector<Thread> threads;
  for (std::size_t at = 0; at < job.processes.size(); ++at) {
    const ParallelJob::Process& process = job.processes[at];
    for (const ThreadUse& thread : process.busy)
      threads.push_back({at, &process.sample->login->masks.at(thread.id), thread.last_cpu});
  }
  // Those with the least choice choose first.
  std::ranges::stable_sort(threads, {}, [](const Thread& thread) { return thread.mask->size(); });
  Seating seating(hardware);
  std::vector<CpuSet> cpus(job.processes.size());
  for (const Thread& thread : threads) {
    const CpuSet seat = seating.take(*thread.mask, thread.last_cpu);
    if (seat.empty() && !seating.managed().includes(*thread.mask)) return std::nullopt;
    cpus[thread.process] |= seat;
  }
  if (std::ranges::any_of(cpus, &CpuSet::empty)) cpus = {seating.taken()};
  gang::Places places;
  std::ranges::transform(cpus, back_inserter(places), place_with);
  return places;
}

std::string describe_rivals(const std::vector<ParallelJob>& jobs,
                            const std::function<std::string(UserId)>& name_of_user) {
  constexpr std::size_t kMostRivalsNamed = 8;
  std::vector<std::pair<const ParallelJob*, CpuSet>> spinning;
  for (const ParallelJob& job : jobs) {
    if (job.may_spin && job.is_crowded()) spinning.emplace_back(&job, job.masks().all);
  }
  std::vector<std::string> names;
  for (const auto& one : spinning) {
    const auto meets_it = [&](const auto& other) {
      return &other != &one && other.second.intersects(one.second);
    };
    if (names.size() == kMostRivalsNamed || std::ranges::none_of(spinning, meets_it)) continue;
    const ProcessSample& first = one.first->first();
    names.push_back(fmt::format("{} (pid {}, {}) waits {:.0f}% of the time", first.stat.name,
                                first.stat.id.pid, name_of_user(first.uid),
                                100 * one.first->waiting));
  }
  if (names.empty()) return {};
  return printable(fmt::format(
      "Parallel jobs outside psched seem to spin against each other for CPUs: {}. Under "
      "/Outside/Control they would be moved apart, or take turns.",
      fmt::join(names, "; ")));
}

}  // namespace psched::daemon

// Plays the daemon's part: posts each job when it was submitted, carries out the scheduler's
// actions and the balancer's moves, one move at a time, and reports what a daemon would measure.
#include <deque>
#include <map>
#include <utility>

#include "config/error.h"
#include "gang/api/scheduler.h"
#include "limits/totals.h"
#include "migrate/balancer.h"
#include "psched/sim/replay/replay.h"
#include "psched/sim/replay/slices.h"
#include "psched/sim/traces/formats.h"

namespace psched::sim {
namespace {

// Jobs may fill the simulated machine, so what is kept for the system is next to nothing.
constexpr int kSystemMb = 1;

Settings settings_for(const Scenario& scenario) {
  Settings settings = scenario.settings;
  if (settings.reserve_mb == 0) settings.reserve_mb = kSystemMb;
  return settings;
}

double largest_memory_factor(const Settings& settings) {
  double factor = std::max(settings.memory_oversubscription, 1.0);
  for (const auto& [name, own] : settings.partitions)
    factor = std::max(factor, own.memory_oversubscription);
  return factor;
}

// To the scheduler, applications with no name are never a loop.
std::string program_of(const Job& job) { return "job " + job.program; }

class GangReplay {
 public:
  GangReplay(const Workload& workload, const Scenario& scenario, Progress& progress)
      : jobs_(workload.jobs),
        scenario_(scenario),
        costs_(scenario.costs),
        progress_(progress),
        scheduler_(hardware_for(scenario), settings_for(scenario)),
        slices_(costs_.gang_switch) {
    outcome_.ended.resize(jobs_.size());
    add_users();
    if (scenario.counts_gpus) add_gpus();
  }

  Outcome run() {
    while (ended_ < jobs_.size()) {
      const std::size_t first_new = posted_;
      take_events();
      decide();
      if (posted_ > first_new) note_estimates(first_new);
      if (ended_ < jobs_.size()) now_ = slices_.run(now_, next_event());
    }
    outcome_.switches = slices_.switches();
    for (const auto& [name, user] : users_)
      outcome_.contended_seconds[name] = user.contended_seconds;
    return std::move(outcome_);
  }

 private:
  struct Moving {
    Apid apid{};
    Bytes bytes = 0;
    Duration takes{};
    Time ends;
  };

  struct User {
    UserId uid = 0;
    double due_cpus = 0;
    double wanted_cpus = 0;  // By their jobs, posted or launched.
    double contended_seconds = 0;
    Bytes images = 0;
    std::vector<limits::Quota> quotas;
  };

  struct Array {
    Apid id{};
    std::deque<Apid> waiting;  // Only the first is posted.
  };

  // A job that has only its checkpoint.
  struct Saved {
    Slices::Runner runner;
    std::uint64_t arrival = 0;
  };

  void add_users() {
    double weights = 0;
    for (const Job& job : jobs_) {
      const auto [user, is_new] =
          users_.try_emplace(job.user, User{static_cast<UserId>(users_.size())});
      owners_.push_back(&user->second);
      if (!is_new) continue;
      const auto given = scenario_.weights.find(job.user);
      const double weight =
          given == scenario_.weights.end() ? scenario_.limits.weight({job.user}) : given->second;
      user->second.quotas = scenario_.limits.quotas({job.user});
      scheduler_.set_weight(user->second.uid, weight);
      user->second.due_cpus = weight * scenario_.cpus;
      weights += weight;
    }
    for (auto& [name, user] : users_) user.due_cpus /= weights;
  }

  void add_gpus() {
    std::vector<gang::Gpu> gpus;
    while (gpus.size() < scenario_.cpus) gpus.push_back({.uuid = std::to_string(gpus.size())});
    scheduler_.set_gpus(std::move(gpus));
  }

  void count_wanted(Apid apid, int sign) {
    User& owner = *owners_[number(apid)];
    users_wanting_ -= owner.wanted_cpus >= owner.due_cpus ? 1 : 0;
    owner.wanted_cpus += sign * static_cast<double>(job_of(apid).cpus);
    users_wanting_ += owner.wanted_cpus >= owner.due_cpus ? 1 : 0;
  }

  const Job& job_of(Apid apid) const { return jobs_[number(apid)]; }

  Time next_event() const {
    std::optional<Time> next = scheduler_.next_decision();
    gang::bring_forward(next, moving_ ? moving_->ends : balancer_.next_look());
    if (!transfers_.empty()) gang::bring_forward(next, transfers_.begin()->first);
    if (posted_ < jobs_.size()) gang::bring_forward(next, Time(jobs_[posted_].submitted));
    if (!next && slices_.busy_cpus() == 0) throw Error("with these settings some jobs never run");
    return next.value_or(Time::max());
  }

  void take_events() {
    std::vector<Apid> done;
    for (Slices::Runner* each : slices_.taking_turns()) {
      Slices::Runner& runner = *each;
      if (runner.done()) done.push_back(runner.apid);
      charge(runner.apid, std::exchange(runner.uncharged, 0));
      scheduler_.report_time(runner.apid, std::chrono::floor<Duration>(
                                              std::chrono::duration<double>(runner.in_slices)));
    }
    for (const Apid apid : done) finish(apid);
    if (moving_ && moving_->ends <= now_) {
      scheduler_.end_move(moving_->apid, true);
      balancer_.report(moving_->apid, true, moving_->bytes, moving_->takes, now_);
      moving_.reset();
    }
    for (; !transfers_.empty() && transfers_.begin()->first <= now_;
         transfers_.erase(transfers_.begin()))
      scheduler_.end_gpu_transfer(transfers_.begin()->second, true);
    while (posted_ < jobs_.size() && Time(jobs_[posted_].submitted) <= now_)
      submit(Apid{posted_++});
  }

  void charge(Apid apid, double cpu_seconds) {
    if (cpu_seconds == 0) return;
    User& owner = *owners_[number(apid)];
    scheduler_.charge_user(owner.uid, from_seconds(cpu_seconds));
    if (users_wanting_ == users_.size()) owner.contended_seconds += cpu_seconds;
  }

  void note_estimates(std::size_t first_new) {
    if (!jobs_[first_new].estimate) return;
    for (const auto& [apid, estimate] : scheduler_.estimates()) {
      if (number(apid) >= first_new && estimate.finish)
        outcome_.estimated_ends[number(apid)] = estimate.finish->time_since_epoch();
    }
  }

  Array* array_of(const Job& job) {
    if (job.array().empty()) return nullptr;
    return &arrays_.try_emplace(job.array(), Array{Apid{arrays_.size() + 1}}).first->second;
  }

  void submit(Apid apid) {
    count_wanted(apid, 1);
    Array* array = array_of(job_of(apid));
    if (array != nullptr) array->waiting.push_back(apid);
    if (array == nullptr || array->waiting.size() == 1) post(apid);
  }

  gang::Claim claim_of(Apid apid, const gang::Part& part) {
    const std::vector<limits::Quota>& quotas = owners_[number(apid)]->quotas;
    gang::Claim claim{.pools = limits::pools_of(quotas)};
    claim.amounts[gang::Resource::cpus] = part.pes;
    claim.amounts[gang::Resource::memory] = part.pes * part.memory_per_pe;
    if (scenario_.counts_gpus) claim.amounts[gang::Resource::gpus] = part.pes * gang::kWholeGpu;
    limits::check_within(quotas, claim.amounts, "leave it out of the trace");
    if (const Array* array = array_of(job_of(apid))) {
      claim.detached = true;
      claim.array = array->id;
      claim.most_at_once = scenario_.array_limit;
    }
    if (const auto saved = saved_.find(apid); saved != saved_.end()) {
      claim.time_had = from_seconds(saved->second.runner.in_slices);
      claim.arrival = saved->second.arrival;
    }
    return claim;
  }

  void post(Apid apid) {
    const Job& job = job_of(apid);
    gang::Request request{.parts = {{.pes = job.cpus}}, .time = job.estimate};
    if (scenario_.memory.per_cpu)
      request.parts.front().memory_per_pe = scenario_.memory.per_cpu_of(job);
    if (scenario_.counts_gpus) request.gpus = {.count = job.cpus};
    if (job.malleable) {
      request.least_pes = (job.cpus + costs_.malleable_range - 1) / costs_.malleable_range;
      request.parts.front().pes = std::min(scenario_.cpus, job.cpus * costs_.malleable_range);
      request.time.reset();  // It holds only for the width that it was given for.
    }
    try {
      scheduler_.post({.apid = apid,
                       .request = request,
                       .uid = owners_[number(apid)]->uid,
                       .user = job.user,
                       .posted = now_,
                       .program = program_of(job)},
                      claim_of(apid, request.parts.front()));
    } catch (const Error& error) {
      throw Error("job {} would be refused with these settings: {}", job.id, error.what());
    }
  }

  void remove(Apid apid) {
    if (moving_ && moving_->apid == apid) moving_.reset();
    std::erase_if(transfers_, [&](const auto& transfer) { return transfer.second == apid; });
    scheduler_.exit(apid);
    balancer_.forget(apid);
    slices_.remove(apid);
  }

  void finish(Apid apid) {
    remove(apid);
    const Job& job = job_of(apid);
    scheduler_.remember_run(owners_[number(apid)]->uid, program_of(job), job.cpus, job.run);
    count_wanted(apid, -1);
    outcome_.ended[number(apid)] = now_.time_since_epoch();
    ++ended_;
    ++progress_;
  }

  void decide() {
    for (bool acted = true; acted;) {
      const std::vector<gang::Action> actions = scheduler_.decide(now_);
      for (const gang::Action& action : actions)
        std::visit([&](const auto& one) { act(one); }, action);
      acted = !actions.empty() || scheduler_.next_decision() == now_ || start_move();
    }
    if (scheduler_.take_timetable_changes().empty()) return;
    slices_.follow(scheduler_.timetable(), now_);
    outcome_.use.push_back({now_.time_since_epoch(), slices_.busy_cpus()});
  }

  void act(const gang::Launch& launch) {
    const auto saved = saved_.extract(launch.apid);
    Slices::Runner runner{.apid = launch.apid, .work = to_seconds(job_of(launch.apid).run)};
    if (saved) runner = saved.mapped().runner;
    if (saved) owners_[number(launch.apid)]->images -= memory_of(launch.apid);
    runner.pause += std::exchange(parking_seconds_, 0);
    slices_.add(runner);
    take_places(launch.apid, launch.places);
    if (!launch.gpus.empty()) scheduler_.report_gpu_use(launch.apid, costs_.gpu_memory, false);
    if (Array* array = saved ? nullptr : array_of(job_of(launch.apid))) {
      array->waiting.pop_front();
      if (!array->waiting.empty()) post(array->waiting.front());
    }
  }

  void act(const gang::Adapt& adapt) {
    take_places(adapt.apid, adapt.places);
    slices_.runner(adapt.apid).pause += to_seconds(costs_.resize);
    ++outcome_.resizes;
  }

  // The job that gets the room waits for the copy, and the parked one for the copy back.
  void act(const gang::Park& park) {
    const Apid apid = park.apid;
    const Bytes bytes = memory_of(apid);
    Bytes& images = owners_[number(apid)]->images;
    if (!park.to_swap && (job_of(apid).malleable ||
                          images + bytes > scenario_.settings.checkpoint_mb_per_user * kMiB)) {
      return scheduler_.report_failed_checkpoint(apid);
    }
    const double copying =
        static_cast<double>(bytes) / static_cast<double>(costs_.parked_per_second);
    Slices::Runner& runner = slices_.runner(apid);
    runner.pause = std::max(runner.pause, copying);
    parking_seconds_ += copying;
    ++outcome_.parkings;
    if (park.to_swap) return;
    images += bytes;
    saved_[apid] = {
        {.apid = apid, .work = runner.work, .pause = runner.pause, .in_slices = runner.in_slices},
        park.arrival};
    remove(apid);
    post(apid);
  }

  // The job has its CPUs meanwhile, and gets nothing done.
  void act(const gang::TransferGpu& transfer) {
    const double copying =
        static_cast<double>(costs_.gpu_memory) / static_cast<double>(costs_.gpu_parked_per_second);
    slices_.runner(transfer.apid).pause += copying;
    transfers_.emplace(now_ + from_seconds(copying), transfer.apid);
    outcome_.parkings += transfer.to_host ? 1 : 0;
  }

  Bytes memory_of(Apid apid) const {
    return scenario_.memory.per_cpu_of(job_of(apid)) * job_of(apid).cpus;
  }

  // A job's estimate is never below its run time, and it uses no more memory than it asked for.
  void act(const gang::Terminate&) {}
  void act(const gang::Tell&) {}

  void take_places(Apid apid, const gang::Places& places) try {
    const Job& job = job_of(apid);
    Slices::Runner& runner = slices_.runner(apid);
    runner.cpus = static_cast<unsigned>(places.size());
    if (job.malleable) {
      runner.speed = speed_up(job, runner.cpus) / speed_up(job, job.cpus);
      scheduler_.adapted(apid, runner.cpus);
    }
    gang::MemoryUse use;
    // A malleable job divides its data among its PEs, but one that gave -m is held to that.
    Bytes each = scenario_.memory.per_cpu_of(job);
    if (!scenario_.memory.per_cpu) each = each * job.cpus / runner.cpus;
    for (const gang::Place& place : places) use[place.numa] += each;
    scheduler_.report_memory(apid, use);
  } catch (const Error& error) {
    throw Error("job {} would be ended with these settings: {}", job_of(apid).id, error.what());
  }

  double speed_up(const Job& job, unsigned cpus) const {
    const double serial = std::min(1.0, (1 / costs_.efficiency - 1) / std::max(1U, job.cpus - 1));
    return 1 / (serial + (1 - serial) / cpus);
  }

  bool start_move() {
    if (moving_) return false;
    const std::optional<migrate::Move> move = balancer_.propose(scheduler_, now_);
    if (!move) return false;
    const Bytes bytes = scheduler_.bytes_to_move(move->apid, move->to);
    const std::chrono::duration<double> copying(static_cast<double>(bytes) /
                                                static_cast<double>(costs_.moved_per_second));
    const Duration takes = costs_.move + std::chrono::ceil<Duration>(copying);
    scheduler_.begin_move(move->apid, move->to);
    moving_ = {move->apid, bytes, takes, now_ + takes};
    ++outcome_.migrations;
    return true;
  }

  const std::vector<Job>& jobs_;
  const Scenario& scenario_;
  const Costs& costs_;
  Progress& progress_;
  gang::Scheduler scheduler_;
  migrate::Balancer balancer_;
  Slices slices_;
  std::map<std::string, User> users_;
  std::map<std::string, Array> arrays_;
  std::vector<User*> owners_;      // By job.
  std::size_t users_wanting_ = 0;  // All the CPUs that they are due.
  std::optional<Moving> moving_;
  std::map<Apid, Saved> saved_;
  std::multimap<Time, Apid> transfers_;  // Of GPUs' states, by when they end.
  double parking_seconds_ = 0;           // That the next job to start has to wait for.
  Time now_;
  std::size_t posted_ = 0;
  std::size_t ended_ = 0;
  Outcome outcome_;
};

}  // namespace

Hardware hardware_for(const Scenario& scenario) {
  constexpr Bytes kToSpare = 4096 * kGiB;
  const Bytes per_cpu = scenario.memory.per_cpu.value_or(kToSpare);
  // A factor above 1 needs swap of its own, which parking does not use.
  const double swap_share =
      scenario.swap_percent / 100.0 + largest_memory_factor(scenario.settings) - 1;
  Hardware hardware{.swap = static_cast<Bytes>(std::min(
                        swap_share * static_cast<double>(per_cpu) * scenario.cpus, 0x1p62)),
                    .host = "simulated"};
  for (Cpu cpu = 0; cpu < scenario.cpus; ++cpu) {
    const NumaId node = cpu / scenario.cpus_per_node;
    if (node == hardware.numa.size()) hardware.numa.push_back({.id = node});
    hardware.numa.back().memory += per_cpu;
    hardware.cpus.push_back({.id = cpu, .core = cpu, .l3 = node, .package = node, .numa = node});
  }
  hardware.numa.front().memory += kSystemMb * kMiB;
  return hardware;
}

Outcome replay_gang(const Workload& workload, const Scenario& scenario, Progress& progress) {
  return GangReplay(workload, scenario, progress).run();
}

}  // namespace psched::sim

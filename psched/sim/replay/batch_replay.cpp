// First come, first served, and EASY backfilling (Lifka, 1995): a later job may start if it does
// not delay the first in the queue. A job with no estimate is taken at its run time, which
// flatters EASY.
#include <list>
#include <map>
#include <set>

#include "psched/sim/replay/replay.h"

namespace psched::sim {
namespace {

class BatchReplay {
 public:
  BatchReplay(const Workload& workload, const Scenario& scenario)
      : jobs_(workload.jobs), scenario_(scenario), free_(scenario.cpus) {
    outcome_.ended.resize(jobs_.size());
  }

  Outcome run(Progress& progress) {
    for (std::size_t next = 0; next < jobs_.size() || !endings_.empty();) {
      now_ = std::min(next < jobs_.size() ? jobs_[next].submitted : Duration::max(),
                      endings_.empty() ? Duration::max() : endings_.begin()->first);
      for (; !endings_.empty() && endings_.begin()->first == now_; ++progress) end_first();
      while (next < jobs_.size() && jobs_[next].submitted == now_) queue_.push_back(next++);
      while (!queue_.empty() && jobs_[queue_.front()].cpus <= free_) start(queue_.begin());
      if (scenario_.policy == Policy::easy && !queue_.empty()) backfill();
      outcome_.use.push_back({now_, static_cast<double>(scenario_.cpus - free_)});
    }
    return std::move(outcome_);
  }

 private:
  using Queue = std::list<std::size_t>;

  static Duration estimate_of(const Job& job) { return job.estimate.value_or(job.run); }

  Queue::iterator start(Queue::iterator queued) {
    const Job& job = jobs_[*queued];
    free_ -= job.cpus;
    outcome_.ended[*queued] = now_ + job.run;
    endings_.emplace(now_ + job.run, *queued);
    expected_.emplace(now_ + estimate_of(job), *queued);
    return queue_.erase(queued);
  }

  void end_first() {
    const std::size_t index = endings_.extract(endings_.begin()).value().second;
    const Job& job = jobs_[index];
    free_ += job.cpus;
    expected_.erase({now_ - job.run + estimate_of(job), index});
  }

  void backfill() {
    const unsigned needed = jobs_[queue_.front()].cpus;
    unsigned available = free_;
    Duration shadow{};
    for (const auto& [end, index] : expected_) {
      if (available >= needed && end > shadow) break;
      available += jobs_[index].cpus;
      shadow = end;
    }
    unsigned extra = available - needed;
    for (auto queued = std::next(queue_.begin()); queued != queue_.end() && free_ > 0;) {
      const Job& job = jobs_[*queued];
      const bool ends_in_time = now_ + estimate_of(job) <= shadow;
      if (job.cpus > free_ || (!ends_in_time && job.cpus > extra)) {
        ++queued;
        continue;
      }
      if (!ends_in_time) extra -= job.cpus;
      queued = start(queued);
    }
  }

  const std::vector<Job>& jobs_;
  const Scenario& scenario_;
  unsigned free_;
  Duration now_{};
  Queue queue_;
  std::set<std::pair<Duration, std::size_t>> endings_;
  std::set<std::pair<Duration, std::size_t>> expected_;
  Outcome outcome_;
};

}  // namespace

Outcome replay_batch(const Workload& workload, const Scenario& scenario, Progress& progress) {
  return BatchReplay(workload, scenario).run(progress);
}

}  // namespace psched::sim

#include "psched/daemon/monitor/thread_sampler.h"

#include <algorithm>
#include <functional>
#include <vector>

#include "kernel_iface/clock.h"

namespace psched::daemon {
namespace {

constexpr std::ptrdiff_t kSearchedPerLook = 64;
// A program starts its threads in its first moments.
constexpr unsigned kFirstLooks = 4;
constexpr Duration kMostUnexplained = std::chrono::milliseconds(4);
// Without cgroup v2, a gang's CPU time lags behind its threads' by up to a few ticks.
constexpr Duration kLongestLag = std::chrono::milliseconds(20);
constexpr Duration kYieldMemory = std::chrono::milliseconds(60);
constexpr Duration kLongestPause = std::chrono::seconds(1);

}  // namespace

ThreadSample ThreadSampler::read(const kernel::Apteam& team, Duration cpu_time, unsigned freezes,
                                 Time now) {
  ThreadSample sample;
  reread(freezes, now, sample);
  unexplained_ = std::max(unexplained_ + cpu_time - sample.ran * 9 / 8, -kLongestLag);
  const bool lacks_some = ++looks_ <= kFirstLooks || unexplained_ > kMostUnexplained;
  if (lacks_some && sample.unblocked < ThreadSample::kMostThreads) {
    search(team, now, sample);
    unexplained_ = {};
  }
  sample.joint_stretch = longest_joint_stretch(now);
  sample.threads = threads_;
  return sample;
}

// One that yields, as OpenBLAS's do, leaves its CPU to others just as one that blocks.
void ThreadSampler::Followed::note_yields(pid_t thread, Duration ran, Duration queued) {
  if (counters.runnable && queued >= ran / 4) {
    yields_for = std::max(yields_for - ran, Duration());
    if (yields_for < kYieldMemory / 2 && kernel::has_yielded(thread)) yields_for = kYieldMemory;
  }
  if (yields_for > Duration()) stretch = {};
}

void ThreadSampler::look_while_frozen() {
  for (auto& [id, thread] : followed_) {
    if (thread.stretch >= ActivityEstimator::kShortestSpin && kernel::stopped_in_yield(id.second))
      thread.yields_for = kYieldMemory;
  }
}

void ThreadSampler::reread(unsigned freezes, Time now, ThreadSample& sample) {
  for (auto each = followed_.begin(); each != followed_.end();) {
    Followed& thread = each->second;
    const auto counters = kernel::thread_counters(each->first.first, each->first.second);
    if (!counters || counters->ran < thread.counters.ran) {
      each = followed_.erase(each);
      continue;
    }
    const Duration ran = counters->ran - thread.counters.ran;
    const auto blocks =
        static_cast<std::int64_t>(counters->blocks - thread.counters.blocks) - freezes;
    thread.stretch = blocks > 0 ? ran / (blocks + 1) : thread.stretch + ran;
    if (!counters->runnable) thread.stretch = {};
    if (counters->runnable || ran > Duration::zero()) thread.last_active = now;
    sample.ran += ran;
    const Duration queued = counters->queued - thread.counters.queued;
    sample.queued += queued;
    sample.runnable += counters->runnable ? 1 : 0;
    sample.unblocked += counters->runnable && thread.counters.runnable && blocks <= 0 ? 1 : 0;
    thread.counters = *counters;
    thread.note_yields(each->first.second, ran, queued);
    // Among many threads, one that wakes again has to be searched for anyway.
    const bool is_dormant =
        threads_ > ThreadSample::kMostThreads && now - thread.last_active > kLongestPause;
    each = is_dormant ? followed_.erase(each) : std::next(each);
  }
}

std::vector<ThreadSampler::ThreadId> ThreadSampler::next_to_search(const kernel::Apteam& team) {
  const kernel::ApteamRecord& record = team.record();
  std::vector<ThreadId> ids;
  for (const pid_t pid : team.freezer().processes()) {
    if (record.shepherd && !record.roots.empty() && pid == record.roots[0].pid) continue;
    for (const pid_t thread : kernel::threads_of(pid)) ids.emplace_back(pid, thread);
  }
  threads_ = ids.size();
  std::erase_if(ids,
                [this](ThreadId id) { return followed_.contains(id) || searched_.contains(id); });
  if (std::ssize(ids) <= kSearchedPerLook) {
    searched_.clear();
    return ids;
  }
  // From both ends: the threads that work are mostly the oldest or the newest.
  ids.erase(ids.begin() + kSearchedPerLook / 2, ids.end() - kSearchedPerLook / 2);
  searched_.insert(ids.begin(), ids.end());
  return ids;
}

void ThreadSampler::search(const kernel::Apteam& team, Time now, ThreadSample& sample) {
  for (const ThreadId& id : next_to_search(team)) {
    const auto counters = kernel::thread_counters(id.first, id.second);
    if (!counters) continue;
    const bool has_room = followed_.size() < ThreadSample::kMostThreads;
    if (!has_room && (!counters->runnable || !make_room(now))) continue;
    Followed& thread = followed_[id] = {*counters};
    if (!counters->runnable) continue;
    thread.stretch = counters->ran / (counters->blocks + 1);
    thread.note_yields(id.second, counters->ran, counters->queued);
    thread.last_active = now;
    ++sample.runnable;
    // Those of make or a script may not live to be read again.
    sample.ran += counters->ran;
    sample.queued += counters->queued;
  }
}

bool ThreadSampler::make_room(Time now) {
  const auto idlest = std::ranges::min_element(followed_, {}, [](const auto& each) {
    return std::pair(each.second.counters.runnable, each.second.last_active);
  });
  if (idlest->second.counters.runnable && idlest->second.last_active == now) return false;
  followed_.erase(idlest);
  return true;
}

Duration ThreadSampler::longest_joint_stretch(Time now) {
  std::vector<std::pair<Duration, pid_t>> stretches;
  for (const auto& [id, thread] : followed_) {
    if (thread.stretch < ActivityEstimator::kShortestSpin) continue;
    stretches.emplace_back(thread.stretch, id.first);
  }
  std::ranges::sort(stretches, std::greater());
  std::erase_if(shared_, [this](const auto& known) {
    const auto thread = followed_.lower_bound({known.first, 0});
    return thread == followed_.end() || thread->first.first != known.first;
  });
  for (std::size_t shorter = 1; shorter < stretches.size(); ++shorter) {
    for (std::size_t longer = 0; longer < shorter; ++longer) {
      if (share_memory(stretches[longer].second, stretches[shorter].second, now)) {
        return stretches[shorter].first;
      }
    }
  }
  return {};
}

bool ThreadSampler::share_memory(pid_t one, pid_t other, Time now) {
  return one == other ||
         std::ranges::any_of(shared_memory(one, now), [&](const std::string& object) {
           return shared_memory(other, now).contains(object);
         });
}

// Reading is dear, and a program maps most of what it shares soon after it starts. So a reading is
// kept the longer the older the process is.
const std::set<std::string>& ThreadSampler::shared_memory(pid_t pid, Time now) {
  SharedMemory& known = shared_.try_emplace(pid, SharedMemory{.first_read = now}).first->second;
  if (known.stale_at <= now) {
    const Duration before = kernel::thread_cpu_time();
    known.objects = kernel::shared_memory_of(pid);
    const Duration cost = kernel::thread_cpu_time() - before + Duration(1);
    known.stale_at = now + std::clamp((now - known.first_read) / 4, 20 * cost, 2000 * cost);
  }
  return known.objects;
}

}  // namespace psched::daemon

// Times the scheduler's decisions on a made-up machine of 64 nodes and 4,096 CPUs, at full load
// (1,000 launched and 10,000 posted applications) and at a tenth of it, where a factor limits what
// is launched; and at full load with default settings, where memory does. The last load is
// 11,000 coupled gangs, and 100,000 applications that wait for memory. Prints one JSON object.
#include <fmt/format.h>

#include <algorithm>
#include <ctime>
#include <random>

#include "gang/api/scheduler.h"
#include "migrate/balancer.h"

namespace psched {
namespace {

constexpr unsigned kNodes = 64;
constexpr unsigned kCpusPerNode = 64;
constexpr unsigned kUsers = 50;
constexpr int kRounds = 1000;

Hardware big_machine() {
  Hardware hardware;
  for (NumaId node = 0; node < kNodes; ++node) {
    auto& numa = hardware.numa.emplace_back(Hardware::NumaNode{node, 256 * kGiB});
    for (NumaId to = 0; to < kNodes; ++to)
      numa.distance[to] = to == node ? 10 : to / 4 == node / 4 ? 16 : 32;
    for (Cpu cpu = node * kCpusPerNode; cpu < (node + 1) * kCpusPerNode; ++cpu) {
      hardware.cpus.push_back(
          {.id = cpu, .core = cpu / 2, .l3 = cpu / 16, .package = node, .numa = node});
    }
  }
  return hardware;
}

// The thread's own CPU time, so that the worst case is the scheduler's and not a neighbour's.
double milliseconds_of(const auto& work) {
  const auto clock = [] {
    timespec now{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return static_cast<double>(now.tv_sec) * 1e3 + static_cast<double>(now.tv_nsec) / 1e6;
  };
  const double start = clock();
  work();
  return clock() - start;
}

double quantile(std::vector<double> samples, double part) {
  std::ranges::sort(samples);
  return samples[static_cast<std::size_t>(part * static_cast<double>(samples.size() - 1))];
}

enum class Limit : unsigned char { factor, memory, crowd };

class Load {
 public:
  // Widths are drawn so that about `launched` applications fill the four slots of every CPU; the
  // narrower ones get in more often than the mean suggests.
  Load(unsigned launched, unsigned posted, Limit limit)
      : scheduler_(big_machine(),
                   limit == Limit::factor ? Settings{.cpu_oversubscription = 4} : Settings{}),
        limit_(limit),
        mean_width_(5 * kNodes * kCpusPerNode / launched),
        total_(launched + posted) {
    while (last_apid_ < total_) post();
    decide();
  }

  std::string measure() {
    std::vector<double> posts;
    std::vector<double> exits;
    double launched = 0;
    for (int round = 0; round < kRounds; ++round) {
      exits.push_back(milliseconds_of([&] {
        exit();
        decide();
      }));
      posts.push_back(milliseconds_of([&] {
        post();
        decide();
      }));
      launched += static_cast<double>(scheduler_.timetable().gangs.size()) / kRounds;
    }
    const double publishing = milliseconds_of([&] { publish(); });
    return fmt::format(
        R"({{"launched": {:.0f}, "posted": {:.0f}, "post_median_ms": {:.3f}, "post_worst_ms": {:.3f}, )"
        R"("exit_median_ms": {:.3f}, "exit_worst_ms": {:.3f}, "publish_ms": {:.3f}, "fit_us": {:.2f}}})",
        launched, total_ - launched, quantile(posts, 0.5), quantile(posts, 1), quantile(exits, 0.5),
        quantile(exits, 1), publishing, probe_microseconds());
  }

 private:
  unsigned roll(unsigned least, unsigned most) {
    return std::uniform_int_distribution(least, most)(random_);
  }

  void post() {
    gang::Request request{.parts = {{.pes = roll(1, 2 * mean_width_ - 1)}}};
    if (roll(0, 1) == 0) request.time = std::chrono::minutes(roll(1, 600));
    if (roll(0, 3) == 0) request.parts.front().memory_per_pe = roll(1, 8) * 128 * kMiB;
    // On average a quarter of what a CPU has.
    if (limit_ == Limit::memory) request.parts.front().memory_per_pe = roll(1, 15) * 128 * kMiB;
    if (limit_ == Limit::crowd)
      request.parts.front() = {.pes = roll(2, 14), .memory_per_pe = roll(1, 5) * 64 * kMiB};
    scheduler_.post(
        {.apid = Apid{++last_apid_}, .request = request, .uid = roll(1, kUsers), .posted = now_});
  }

  void exit() {
    const auto& gangs = scheduler_.timetable().gangs;
    const Apid apid = gangs[roll(0, static_cast<unsigned>(gangs.size()) - 1)].apid;
    scheduler_.exit(apid);
    balancer_.forget(apid);
  }

  // All that the daemon asks after an event: every launch that follows, and the balancer's view.
  void decide() {
    now_ += std::chrono::seconds(1);
    do {
      scheduler_.decide(now_);
    } while (scheduler_.next_decision() == now_);
    changes_ = scheduler_.take_timetable_changes();
    move_ = balancer_.propose(scheduler_, now_);
  }

  void publish() {
    for (const Apid apid : scheduler_.posted()) reasons_.push_back(scheduler_.reason(apid));
    nodes_ = scheduler_.nodes();
    capacity_ = scheduler_.capacity();
  }

  double probe_microseconds() {
    constexpr int kProbes = 1000;
    const gang::Request request{.parts = {{.pes = 128, .memory_per_pe = kGiB}}};
    return milliseconds_of([&] {
      for (int probe = 0; probe < kProbes; ++probe) fit_ = fit(capacity_, request);
    });
  }

  gang::Scheduler scheduler_;
  migrate::Balancer balancer_;
  Limit limit_;
  unsigned mean_width_;
  unsigned total_;
  std::uint64_t last_apid_ = 0;
  Time now_;
  std::mt19937 random_;
  // Kept, as the daemon would keep them.
  gang::TimetableChanges changes_;
  std::optional<migrate::Move> move_;
  std::vector<std::string> reasons_;
  std::vector<gang::NodeStatus> nodes_;
  gang::Capacity capacity_;
  gang::FitResult fit_;
};

}  // namespace
}  // namespace psched

int main() try {
  using psched::Limit;
  const std::string tenth = psched::Load(100, 1000, Limit::factor).measure();
  const std::string full = psched::Load(1000, 10'000, Limit::factor).measure();
  const std::string defaults = psched::Load(1000, 10'000, Limit::memory).measure();
  const std::string crowd = psched::Load(11'000, 100'000, Limit::crowd).measure();
  fmt::print("{{\"tenth\": {}, \"full\": {}, \"defaults\": {}, \"crowd\": {}}}\n", tenth, full,
             defaults, crowd);
} catch (const std::exception& error) {
  std::fprintf(stderr, "bench_scale: %s\n", error.what());
  return 1;
}

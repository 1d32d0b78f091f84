// What the scheduler knows of one user: their weight, what they hold, and what they have used.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "config/units.h"
#include "gang/resources/resource.h"
#include "gang/state/size_history.h"

namespace psched::gang {

// How long an application is expected to run. It orders and backfills, and never ends anything.
struct Prediction {
  enum class Basis : unsigned char { time_limit, same_program, guess };

  Duration time{};
  Basis basis = Basis::guess;
};

// The run times of one user's applications.
class RunHistory {
 public:
  // Returns whether it is the first run of its kind.
  bool add(const std::string& program, unsigned width, Duration time);
  // A running mean of the runs of that program at that width; else of any program at that width;
  // else of all.
  Prediction predict(const std::string& program, unsigned width) const;

 private:
  struct Mean {
    Duration time{};
    int runs = 0;

    void add(Duration run);
  };

  std::map<std::pair<std::string, unsigned>, Mean> by_program_;
  std::map<unsigned, Mean> by_width_;
  Mean any_;
};

// The sizes of one user's applications.
class SizeHistories {
 public:
  // A program, a width, and a Posting::subject. Without the last it stands for all the subjects.
  using Kind = std::tuple<std::string, unsigned, std::optional<unsigned>>;

  std::shared_ptr<SizeHistory> find(const Kind& kind) const;
  std::shared_ptr<SizeHistory> find_or_add(const Kind& kind);

 private:
  std::map<Kind, std::shared_ptr<SizeHistory>> by_kind_;
  std::size_t prune_at_ = 0;
};

struct Account {
  double weight = 1;
  double share = 1;  // Their claim to turns against other users; see shares.h.

  Amounts held;                   // By their launched applications.
  std::vector<int> gangs_by_cpu;  // Those that are awake.

  double gpu_time = 0;  // In seconds of a whole GPU.
  // In CPU seconds. Memory counts as the same part of the CPUs as it is of the machine's memory,
  // and in `past_cpu_time` so do GPUs.
  double cpu_time = 0;
  double past_cpu_time = 0;  // This and the next fade by /Gang/HalfLife.
  double past_memory = 0;
  double past_short_work = 0;  // This one halves each hour.
  RunHistory history;
  SizeHistories sizes;

  unsigned launched() const { return static_cast<unsigned>(held[Resource::running]); }
  // Lets `span` pass. A byte of memory is worth `cpus_per_byte`.
  void age(Duration span, double left_of_use, double left_of_short_work, double cpus_per_byte) {
    const auto memory = static_cast<double>(held[Resource::memory]);
    past_cpu_time *= left_of_use;
    past_memory = (past_memory + memory * cpus_per_byte * to_seconds(span)) * left_of_use;
    past_short_work *= left_of_short_work;
  }
};

// The part of some use that still counts after `age`.
double left_after(Duration age, Duration half_life);

}  // namespace psched::gang

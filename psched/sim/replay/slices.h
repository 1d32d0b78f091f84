// Time as the simulated gangs get it. It follows the daemon's own Rotation slice by slice only
// around launches and endings; in between, every gang advances at its mean rate, in one step.
#pragma once

#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "gang/rotation/rotation.h"

namespace psched::sim {

class Slices {
 public:
  struct Runner {
    Apid apid{};
    double work = 0;   // Seconds left, at speed 1.
    double speed = 1;  // Its work for each second that it runs.
    double pause = 0;  // Seconds that it must run before it works again.
    double in_slices = 0;
    double uncharged = 0;  // CPU seconds that the scheduler has yet to hear of.
    unsigned cpus = 0;
    bool thawed = false;
    double share = 0;  // Of each rotation.
    double thaws_per_second = 0;

    bool done() const;
    double time_needed() const { return pause + work / speed; }
  };

  explicit Slices(Duration switch_cost) : switch_cost_(to_seconds(switch_cost)) {}

  void add(const Runner& runner);
  void remove(Apid apid);
  Runner& runner(Apid apid);
  // Those that are in some party.
  std::span<Runner* const> taking_turns() const { return taking_turns_; }

  // After every decision that changed it.
  void follow(const gang::Timetable& timetable, Time now);
  // Returns the time at which it stopped: `limit`, or earlier if a runner is done.
  Time run(Time now, Time limit);

  double busy_cpus() const;
  std::uint64_t switches() const { return static_cast<std::uint64_t>(switches_); }

 private:
  void measure_shares(const gang::Timetable::Lane& lane);
  void switch_gangs(Time now);
  double mean_speed(const Runner& runner) const;
  Duration fast_forward(Duration most);
  Duration step(Duration most);

  double switch_cost_;
  std::unordered_map<Apid, Runner> runners_;
  std::vector<Runner*> taking_turns_;
  std::vector<Apid> fresh_;
  gang::Rotation rotation_;
  Duration skipped_{};  // The rotation's clock stands still during a fast-forward.
  Duration period_{};   // Of the longest rotation.
  Time steady_from_;
  double switches_per_second_ = 0;
  double switches_ = 0;
};

}  // namespace psched::sim

// Follows a timetable through time: whose slice it is, and when that ends. Pure, like the
// scheduler, but apart from it, so that the thread that switches never waits for a placement.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "gang/api/cpu_claims.h"
#include "gang/api/timetable.h"

namespace psched::gang {

// The gangs whose mode changes, by their new one.
struct Switch {
  std::vector<Apid> freeze;
  std::vector<Apid> fill;
  std::vector<Apid> thaw;
};

class Rotation {
 public:
  // A gang that is new to the timetable counts as frozen; one that left it is forgotten.
  void follow(Timetable timetable);
  void follow(const TimetableChanges& changes);
  // Asks for a slice out of turn: for a new gang, one that woke, or one with a signal to handle,
  // even if it is in no party. Each user has a budget of these for each rotation.
  void request_slice(Apid apid);

  // Call it after either of those, and at next_switch(). Spanning jobs are cut from `wall`.
  Switch advance(Time now, WallTime wall);
  // None while nobody waits for a turn.
  std::optional<Time> next_switch() const { return next_switch_; }
  const Timetable& timetable() const { return timetable_; }

 private:
  // Gangs are named by their index in the timetable.
  using Index = unsigned;
  // A user has one for first slices (true), and one for the short slices.
  using Budget = std::pair<UserId, bool>;

  struct Gang {
    std::uint64_t turn = 0;  // When its own party last had one.
    Mode mode = Mode::frozen;
    bool has_run = false;
    bool in_turn = false;   // At home in the party whose turn it is, since that began.
    bool chosen = false;    // Scratch, for advance(): to run,
    bool fills = false;     // or else to fill.
    bool had_home = false;  // It had a home in the timetable before this one.
    std::optional<unsigned> home;
  };
  struct Lane {
    std::vector<std::vector<Index>> parties;
    std::optional<unsigned> current;
    Duration used{};           // Of the current slice.
    bool interrupted = false;  // A slice out of turn has displaced one of the current party.
    bool alone = false;        // It had one party at the last advance().
    bool by_clock = false;     // It has spanning jobs, so the wall clock cuts its slices.
    std::int64_t slice_number = -1;
    std::vector<Index> clock_party;
    std::size_t turns_this_rotation = 0;
    std::map<Budget, Duration> spent;  // And not yet earned back.
    std::set<Budget> spending;
  };
  // A slice out of turn that has been asked for and is not used up.
  struct SliceRequest {
    Apid apid{};
    Index gang = 0;
    bool first = false;  // It is a new gang's first slice.
    Duration used{};
    bool running = false;
    bool displacing = false;  // It takes CPUs from the party in turn, so its owner is charged.
  };

  std::optional<Index> index_of(Apid apid) const;
  void carry_over(const auto& change);
  void carry_gangs_over(const std::vector<Apid>& old);
  void carry_lanes_over(const std::vector<std::string>& old);
  void find_current(unsigned lane);

  void account(Duration elapsed);
  void take_turns(unsigned lane);
  std::optional<unsigned> next_party(unsigned lane) const;
  void end_turn(Lane& lane);
  void cut_from_clock(unsigned lane, WallTime wall);
  void count_turn(unsigned lane, std::size_t rotation);
  static const std::vector<Index>& due(const Lane& lane);

  Budget budget_of(const SliceRequest& request) const;
  Duration slice_left(const SliceRequest& request) const;
  Duration budget_left(const SliceRequest& request) const;
  CpuClaims run_requests();
  void run_parties(const CpuClaims& taken);
  void choose_fillers();
  Switch change_modes();
  void set_timer(Time now, WallTime wall);

  Timetable timetable_;
  std::vector<Gang> gangs_;
  std::vector<Lane> lanes_;
  std::vector<SliceRequest> requests_;
  std::uint64_t turns_ = 0;
  std::optional<Time> last_advance_;
  std::optional<Time> next_switch_;
};

}  // namespace psched::gang

// The posted applications. They stand in lines, by arrival: one for each rank, owner, and whether
// they are short. queue/order.h merges the lines.
#pragma once

#include <functional>
#include <map>
#include <tuple>
#include <vector>

#include "gang/state/application_table.h"
#include "gang/state/line.h"

namespace psched::gang {

class PostedList {
 public:
  using Lines = std::map<std::tuple<int, UserId, bool>, Line>;

  const Lines& lines() const { return lines_; }
  std::size_t eligible() const { return by_arrival_.size(); }
  // The first to arrive of those that are eligible, and the CPU seconds that later ones have had.
  const Application* oldest() const;
  double passed_oldest() const { return passed_oldest_; }

  // One user's or everyone's, in the order of their arrival.
  std::vector<const Application*> of(std::optional<UserId> uid) const;

  void add(const Application& app);
  void remove(const Application& app);
  // Calls `change` with each of the applications, given in that order, and puts them in their new
  // lines.
  void amend(Applications apps, const std::function<void(const Application&)>& change);
  // An application that arrived as number `arrival` has ended.
  void count_passing(std::uint64_t arrival, double cpu_seconds);

 private:
  struct Waiting {
    const Application* app = nullptr;
    double passed = 0;  // By those that arrived between it and the next.
  };

  void leave(const Application& app);
  void note_eligibility(const Application& app, bool eligible);

  Lines lines_;
  std::map<std::uint64_t, Waiting> by_arrival_;
  double passed_oldest_ = 0;
};

}  // namespace psched::gang

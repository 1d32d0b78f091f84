// Posted applications that differ in the order only by their arrival.
#pragma once

#include <algorithm>
#include <climits>
#include <deque>

#include "gang/state/application.h"

namespace psched::gang {

class Line {
 public:
  // A copy of what a pass over thousands of applications needs, so that it need not visit each.
  struct Entry {
    const Application* app = nullptr;
    const Account* user = nullptr;
    const Job* job = nullptr;
    const SizeHistory* sizes = nullptr;  // If those decide what memory it needs.
    std::uint64_t arrival = 0;
    Prediction predicted;
    Bytes memory = UINT64_MAX;
    unsigned cpus = UINT_MAX;
    int rank = 0;
    bool eligible = false;  // It is not held, suspended or terminated.
    bool detached = false;
    // The machine's free room alone does not tell whether it starts, or what it may earmark.
    bool special = false;

    bool is_metered() const { return job != nullptr && rank != INT_MAX && job->is_full(); }
  };

  const std::deque<Entry>& entries() const { return entries_; }
  const Application& front() const { return *entries_.front().app; }
  const Entry& at(std::uint64_t arrival) const { return *from(arrival); }

  // The first after that arrival that is `wanted`. To rule out the whole line at once, `wanted` is
  // first asked about a made-up entry, with no `app`, that needs no more than any real one.
  const Entry* find_after(std::uint64_t arrival, const auto& wanted) const {
    Entry guessed = least_;
    guessed.predicted.basis = Prediction::Basis::guess;
    if (!wanted(least_) && !(has_guess_ && wanted(guessed))) return nullptr;
    const auto found = std::find_if(from(arrival + 1), entries_.end(), wanted);
    if (found != entries_.end()) return &*found;
    if (least_is_stale_) renew_least();
    return nullptr;
  }

  void add(const Application& app);
  void remove(const Application& app);

 private:
  std::deque<Entry>::const_iterator from(std::uint64_t arrival) const;
  void lower_least(const Entry& entry) const;
  void renew_least() const;

  std::deque<Entry> entries_;
  // An entry that has left may still count in these.
  mutable Entry least_;
  mutable bool has_guess_ = false;
  mutable bool least_is_stale_ = false;
};

}  // namespace psched::gang

// Decides who may take room that is earmarked for another: anybody whose --time ends before that
// one could start anyway, and, while nobody can tell when that is, a limited number blindly.
#pragma once

#include <unordered_map>

#include "gang/state/state.h"

namespace psched::gang {

class Overtaking {
 public:
  bool allows(const State& state, const Application& app, const Earmark& earmark) const;
  bool allows_blindly(const State& state, const Earmark& earmark) const;
  // The application is about to be launched in the earmark's way.
  void count(const State& state, const Application& app, const Earmark& earmark);
  // Forgets those that are no longer posted.
  void prune(const State& state);

 private:
  struct Overtaken {
    Time since;
    unsigned times = 0;
    bool for_too_long = false;
  };

  std::unordered_map<Apid, Overtaken> overtaken_;
};

}  // namespace psched::gang

// Carries out a move of an apteam, which is frozen if its pages go too: hands the new places to the
// kernel, moves each PE's pages after it, and checks where they ended up. It blocks, so it runs on
// a thread of its own.
#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "gang/api/request.h"
#include "kernel_iface/apteam.h"

namespace psched::migrate {

struct Relocation {
  gang::Places from;
  gang::Places to;
  std::vector<pid_t> pes;
  bool strict_memory = false;
  // CPUs that stay in its cpuset, because its runtime may yet start a thread on them.
  CpuSet tolerated;

  bool changes_numa() const;
};

// Shared with whoever watches the move.
struct Progress {
  std::atomic<Bytes> moved = 0;
  std::atomic<Bytes> total = 0;
  // Set it to have the move stop at its next step.
  std::atomic<bool> abandoned = false;
};

// Anonymous and shared memory, by where it lies.
struct MemoryLocation {
  std::map<NumaId, Bytes> on_node;
  Bytes total = 0;
  // A private page is remote off its PE's node, and a shared one off all the application's.
  Bytes remote = 0;
  NumaSet remote_on;

  double local_share() const;
};

struct Outcome {
  bool arrived = false;  // It runs on the new CPUs; otherwise nothing has changed.
  Bytes moved = 0;
  MemoryLocation after;
  std::string trouble;  // Why it did not arrive, or why pages stayed behind, as far as is known.
};

Outcome carry_out(const kernel::Apteam& team, const Relocation& relocation, Progress& progress);

// It walks the page tables.
MemoryLocation locate_memory(const kernel::Apteam& team, const std::vector<pid_t>& pes,
                             const gang::Places& places);

}  // namespace psched::migrate

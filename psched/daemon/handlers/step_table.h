// Which of an application's CPUs and GPUs its steps have, and which a new one gets. A step is part
// of the apteam and is granted nothing, so this only spreads steps out, or has them wait for each
// other.
#pragma once

#include <optional>
#include <set>
#include <vector>

#include "gang/api/scheduler.h"
#include "psched/daemon/apps/application.h"
#include "psched/daemon/handlers/applicants.h"

namespace psched::daemon {

// A view of one application's record, good until its steps or its places change.
class StepTable {
 public:
  using Slots = std::vector<unsigned>;

  struct Offer {
    gang::Places places;
    Slots slots;
    bool shared = false;  // With other steps.
  };

  StepTable(const AppRecord& record, const Hardware& hardware);

  std::size_t count_cpus() const { return cpus_.size(); }
  std::size_t count_unheld() const;
  // The aprun of the innermost step that `caller` is in.
  std::optional<kernel::ProcessId> enclosing(const Ancestry& caller) const;

  // For an aprun: the least used CPUs that suit it, out of those of the step or the application
  // that `caller` is in. None if it would not fit even alone.
  std::optional<Offer> place(const Ancestry& caller, const gang::Request& request,
                             const gang::Scheduler& scheduler) const;
  // The same CPUs for one that does not fit, and whose PEs are to share them.
  Offer crowd(const Ancestry& caller, const gang::Request& request) const;
  // For an srun. None while other steps hold the CPUs; those that it is `within` do not count.
  std::optional<Offer> hold(std::optional<kernel::ProcessId> within, const gang::Request& request,
                            const protocol::StepRequest& wish) const;

  // The positions of the application's GPUs that suit a request. Throws if they are too few.
  Slots gpus_suiting(const gang::GpuRequest& wanted) const;
  // The least used of those. None while other steps hold them, unless it `shares`.
  std::optional<Slots> take_gpus(std::optional<kernel::ProcessId> within,
                                 const gang::GpuRequest& wanted, bool shares) const;

 private:
  const RunningStep* step_of(std::optional<kernel::ProcessId> aprun) const;
  std::set<const RunningStep*> steps_above(std::optional<kernel::ProcessId> aprun) const;
  Slots slots_within(std::optional<kernel::ProcessId> aprun) const;
  CpuSet cpus_at(const Slots& slots) const;
  Offer deal(Slots slots, const gang::Request& request) const;

  const AppRecord& record_;
  const Hardware& hardware_;
  std::vector<Cpu> cpus_;  // By slot.
};

// The CPUs that its PEs would have if each had its own.
std::uint64_t cpus_needed(const gang::Request& request);

}  // namespace psched::daemon

// aprun's side of an application's life, from posting it to its exit status.
#pragma once

#include <functional>

#include "psched/launch/shepherd/plan.h"
#include "psched/protocol/messages.h"

namespace psched::launch {

// What a runner, srun or salloc adds to the command line.
struct Sponsor {
  // A run of a detached job's task, which the daemon has posted and placed already.
  std::optional<Apid> placed;
  std::optional<protocol::Listing> listing;
  std::optional<protocol::StepRequest> step;
  std::vector<int> inputs;               // By PE. With none, PE 0 reads ours.
  std::vector<int> private_descriptors;  // The application must not keep them.
  Plan::Worker worker;
  // The first says why it waits, in place of aprun's own line. The second comes before any PE
  // exists, and may throw. The third comes before the daemon is told.
  std::function<void(Apid, const std::string& sentence)> on_wait;
  std::function<void(Apid)> before_start = [](Apid) {};
  std::function<void(const protocol::Finished&)> on_finish = [](const protocol::Finished&) {};
};

// Returns aprun's exit status. Throws if the application was never started.
int launch(CommandLine line, const Sponsor& sponsor = {});

}  // namespace psched::launch

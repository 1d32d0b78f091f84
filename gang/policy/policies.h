// The two replaceable choices that a Scheduler is built with, and the ones that psched makes.
#pragma once

#include <memory>

#include "gang/policy/backfill_admission.h"
#include "gang/policy/fair_slicing.h"

namespace psched::gang {

struct Policies {
  std::unique_ptr<AdmissionPolicy> admission = std::make_unique<BackfillAdmission>();
  std::unique_ptr<SlicingPolicy> slicing = std::make_unique<FairSlicing>();
};

}  // namespace psched::gang

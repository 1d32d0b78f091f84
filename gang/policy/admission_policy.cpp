#include "gang/policy/admission_policy.h"

#include <stdexcept>
#include <utility>

namespace psched::gang {

void AdmissionControls::launch(const Application& app, Places places) {
  const CpuSet cpus = cpus_of(places);
  if (app.launched || cpus.empty() || !state_.machine().cpus().includes(cpus)) {
    throw std::logic_error("the admission policy made an impossible launch");
  }
  state_.launch(app, std::move(places));
}

void AdmissionControls::preempt(const Application& app) {
  if (!app.launched) throw std::logic_error("the admission policy preempted a posted application");
  state_.set_preempted(app, true);
}

}  // namespace psched::gang

#include "limits/processors.h"

#include <algorithm>

#include "config/spelling.h"

namespace psched::limits {

std::string describe(Processors count) {
  if (count.msps == 0) return counted(count.ssps, "SSP");
  if (count.ssps == 0) return counted(count.msps, "MSP");
  return fmt::format("{} and {}", counted(count.msps, "MSP"), counted(count.ssps, "SSP"));
}

ProcessorLimit ProcessorLimit::of(const Limits& limits) {
  ProcessorLimit limit;
  if (limits.contains(Resource::mppe)) limit.mppe = limits.at(Resource::mppe).value;
  if (limits.contains(Resource::mppssp)) limit.mppssp = limits.at(Resource::mppssp).value;
  return limit;
}

Processors ProcessorLimit::normalise(Processors use, unsigned ssps_per_msp) const {
  if (mppssp && !mppe) return use;
  const std::uint64_t unpacked = std::min(use.ssps, mppssp.value_or(0));
  return {.msps = use.msps + (use.ssps - unpacked + ssps_per_msp - 1) / ssps_per_msp,
          .ssps = unpacked};
}

bool ProcessorLimit::allows(Processors use, unsigned ssps_per_msp) const {
  const Processors counts = normalise(use, ssps_per_msp);
  return counts.msps <= mppe.value_or(counts.msps) && counts.ssps <= mppssp.value_or(counts.ssps);
}

std::string describe(const ProcessorLimit& limit) {
  std::string text = limit.mppe ? fmt::format("mppe={}", *limit.mppe) : "";
  if (limit.mppssp) text += fmt::format("{}mppssp={}", text.empty() ? "" : ",", *limit.mppssp);
  return text;
}

}  // namespace psched::limits

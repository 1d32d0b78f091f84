#include "pbsif/fit.h"

#include <algorithm>
#include <utility>

namespace psched::pbsif {
namespace {

limits::ProcessorLimit processor_limit(const Resources& resources) {
  return limits::ProcessorLimit::of(resources.limits({}));
}

bool lacks_msps(const gang::Capacity& capacity) {
  return !capacity.whole.empty() &&
         std::ranges::all_of(capacity.whole, [](const auto& cell) { return cell.msps == 0; });
}

}  // namespace

std::optional<gang::Request> request_of(const Resources& resources,
                                        const gang::Capacity& capacity) {
  const unsigned ssps_per_msp = capacity.ssps_per_msp;
  const std::optional<gang::Part> shape = resources.shape();
  const limits::ProcessorLimit limit = processor_limit(resources);
  if (shape && (resources.values().contains("mppwidth") || (!limit.mppe && !limit.mppssp))) {
    return gang::Request{.parts = {*shape}};
  }

  auto msps = static_cast<unsigned>(limit.mppe.value_or(0));
  auto ssps = static_cast<unsigned>(limit.mppssp.value_or(0));
  if (lacks_msps(capacity)) {
    const std::uint64_t all = std::uint64_t{std::exchange(msps, 0)} * ssps_per_msp + ssps;
    ssps = static_cast<unsigned>(std::min<std::uint64_t>(all, INT32_MAX));
  }
  gang::Request request{.msp = ssps == 0};
  const auto add = [&](unsigned pes, unsigned depth) {
    if (pes == 0) return;
    gang::Part& part = request.parts.emplace_back(shape.value_or(gang::Part{}));
    part.pes = pes;
    part.depth = depth;
  };
  // One request cannot mix the two kinds, so beside SSPs an MSP is a PE of that many CPUs.
  add(msps, request.msp ? 1 : ssps_per_msp);
  add(ssps, 1);
  if (request.parts.empty()) return std::nullopt;
  return request;
}

gang::FitResult probe(const gang::Capacity& capacity, const Resources& resources) {
  const std::optional<gang::Request> request = request_of(resources, capacity);
  if (!request) return {};
  const limits::ProcessorLimit limit = processor_limit(resources);
  if (const auto wanted = processors_of(*request); !limit.allows(wanted, capacity.ssps_per_msp)) {
    return {gang::Fit::never,
            fmt::format("mppwidth and mppdepth come to {}, more than the job's own {}",
                        describe(wanted), describe(limit))};
  }
  gang::FitResult result = gang::fit(capacity, *request);
  // The reason speaks of aprun's flags, and is read by someone who has only called qsub.
  if (result.fit == gang::Fit::never && request->msp) {
    result.reason += " (for qsub, mppe counts MSPs and mppssp single CPUs)";
  } else if (result.fit == gang::Fit::never && limit.mppe > 0U && lacks_msps(capacity)) {
    result.reason += fmt::format(" (for qsub, each mppe is {} CPUs; mppssp counts single ones)",
                                 capacity.ssps_per_msp);
  }
  return result;
}

unsigned batch_share(const gang::Capacity& capacity, limits::Resource unit) {
  Resources one;
  one.add(fmt::format("{}=1", name_of(unit)));
  if (probe(capacity, one).fit == gang::Fit::never) return 0;
  const unsigned ssps =
      capacity.virtual_cpus - std::min(capacity.virtual_cpus, capacity.interactive_cpus);
  return unit == limits::Resource::mppe ? ssps / capacity.ssps_per_msp : ssps;
}

}  // namespace psched::pbsif

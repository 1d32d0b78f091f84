#include "gang/topology/gpu_table.h"

#include <algorithm>
#include <utility>

#include "config/error.h"
#include "config/spelling.h"
#include "gang/resources/resource.h"

namespace psched::gang {
namespace {

bool is_among(const Gpu& gpu, const GpuIds& ids) {
  return ids.empty() || std::ranges::count(ids, gpu.uuid) > 0;
}

}  // namespace

void GpuTable::set(std::optional<std::vector<Gpu>> gpus) {
  is_known_ = gpus.has_value();
  gpus_ = std::move(gpus).value_or(std::vector<Gpu>());
  states_.assign(gpus_.size(), GpuState::up);
}

std::optional<unsigned> GpuTable::index_of(const GpuId& id) const {
  const auto found = std::ranges::find(gpus_, id, &Gpu::uuid);
  if (found == gpus_.end()) return std::nullopt;
  return static_cast<unsigned>(found - gpus_.begin());
}

unsigned GpuTable::distance(unsigned from, unsigned to) const {
  const std::map<std::string, unsigned>& known = gpus_.at(from).distances;
  const auto found = known.find(gpus_.at(to).bus);
  return found == known.end() ? Gpu::kFarthest : found->second;
}

GpuIndexes GpuTable::suiting(const Posting& posting) const {
  if (posting.request.gpu_count() == 0 || !is_known_) return {};
  const GpuRequest& wanted = posting.request.gpus.value();
  GpuIndexes found;
  for (unsigned index = 0; index < size(); ++index) {
    const Gpu& gpu = gpus_[index];
    const bool holds_part = wanted.memory == 0 || (gpu.is_divisible && wanted.memory <= gpu.memory);
    if (holds_part && is_of_type(gpu.name, wanted.type) && is_among(gpu, posting.job_gpus))
      found.push_back(index);
  }
  if (found.size() >= wanted.count) return found;
  if (gpus_.empty())
    throw Error("it asks for {}, and this machine has no GPU; ask for none", describe(wanted));
  throw Error("it asks for {}, and {} has {}; ask for what is there", describe(wanted),
              posting.job_gpus.empty() ? "this machine" : "its batch job",
              describe_models(posting.job_gpus));
}

// "4 NVIDIA A100 (80 GB), 1 Tesla T4 (15 GB)"
std::string GpuTable::describe_models(const GpuIds& among) const {
  std::map<std::string, unsigned> counts;
  for (const Gpu& gpu : gpus_) {
    if (!is_among(gpu, among)) continue;
    const std::string size = gpu.memory > 0 ? describe_size(gpu.memory) : "unknown memory";
    ++counts[fmt::format("{} ({}{})", gpu.name, size, gpu.is_divisible ? "" : ", not in parts")];
  }
  std::string text;
  for (const auto& [model, count] : counts)
    text += fmt::format("{}{} {}", text.empty() ? "" : ", ", count, model);
  return text.empty() ? "none" : text;
}

std::uint64_t GpuTable::amount_of(const Request& request) const {
  if (!request.gpus) return 0;
  const GpuRequest& wanted = *request.gpus;
  if (wanted.memory == 0) return wanted.count * kWholeGpu;
  Bytes largest = wanted.memory;
  for (const Gpu& gpu : gpus_) {
    if (is_of_type(gpu.name, wanted.type)) largest = std::max(largest, gpu.memory);
  }
  return wanted.count * std::max<std::uint64_t>(wanted.memory * kWholeGpu / largest, 1);
}

}  // namespace psched::gang

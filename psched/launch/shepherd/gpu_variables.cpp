#include "psched/launch/shepherd/gpu_variables.h"

#include <algorithm>
#include <cstdlib>
#include <span>

namespace psched::launch {
namespace {

using GrantedGpus = std::span<const protocol::GrantedGpu>;

void set_or_unset(const char* name, const std::string& value, bool is_set) {
  is_set ? setenv(name, value.c_str(), 1) : unsetenv(name);
}

void add_to_list(std::string& list, const std::string& item) {
  list += (list.empty() ? "" : ",") + item;
}

// An empty list hides every GPU. ROCm applies CUDA's list on top of its own, and some programs
// refuse to have both, so an application with one maker's GPUs has only that maker's.
void show_only(GrantedGpus gpus, Role role) {
  std::string cuda;
  std::string rocm;
  std::string indexes;
  for (const protocol::GrantedGpu& gpu : gpus) {
    add_to_list(gpu.vendor == protocol::GpuVendor::amd ? rocm : cuda, gpu.visible_as);
    add_to_list(indexes, std::to_string(gpu.index));
  }
  set_or_unset("CUDA_VISIBLE_DEVICES", cuda, !cuda.empty() || gpus.empty());
  set_or_unset("ROCR_VISIBLE_DEVICES", rocm, !rocm.empty() || gpus.empty());
  unsetenv("HIP_VISIBLE_DEVICES");
  if (!cuda.empty()) setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID", 1);
  if (role != Role::application)
    set_or_unset(role == Role::script ? "SLURM_JOB_GPUS" : "SLURM_STEP_GPUS", indexes,
                 !gpus.empty());
}

}  // namespace

void show_gpus(const Plan& plan, const protocol::Start& start) {
  if (!start.gpus) return;
  show_only(*start.gpus, plan.line.role);
  if (plan.line.role != Role::application)
    set_or_unset("SLURM_GPUS_ON_NODE", std::to_string(start.gpus->size()), !start.gpus->empty());
}

// Neighbouring PEs share one if there are too few.
void show_own_gpus(const Plan& plan, const protocol::Start& start, unsigned pe) {
  if (!plan.line.splits_gpus || !start.gpus || start.gpus->empty()) return;
  const GrantedGpus all = *start.gpus;
  const std::size_t pes = plan.line.request.pes();
  const std::size_t first = pe * all.size() / pes;
  const std::size_t end = std::max((pe + 1) * all.size() / pes, first + 1);
  show_only(all.subspan(first, end - first), plan.line.role);
}

}  // namespace psched::launch

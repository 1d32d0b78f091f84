#include "kernel_iface/masks.h"

namespace psched::kernel {
namespace {

const CpuSet& mask_or(const ThreadMasks& masks, pid_t thread, const CpuSet& otherwise) {
  const auto found = masks.find(thread);
  return found == masks.end() ? otherwise : found->second;
}

}  // namespace

ThreadMasks masks_of(pid_t process) {
  ThreadMasks masks;
  for (const pid_t thread : threads_of(process)) {
    if (CpuSet cpus = affinity(thread); !cpus.empty()) masks[thread] = std::move(cpus);
  }
  return masks;
}

Masks Masks::of(const std::map<pid_t, ThreadMasks>& processes) {
  Masks kept;
  for (const auto& [process, threads] : processes) {
    for (const auto& [thread, cpus] : threads) kept.all |= cpus;
  }
  for (const auto& [process, threads] : processes) {
    for (const auto& [thread, cpus] : threads) {
      if (cpus != (thread == process ? kept.all : mask_or(threads, process, kept.all)))
        kept.exceptions[thread] = cpus;
    }
  }
  return kept;
}

void Masks::restore(pid_t process) const {
  for (const pid_t thread : threads_of(process))
    set_affinity(thread, mask_or(exceptions, thread, mask_or(exceptions, process, all)));
}

}  // namespace psched::kernel

// What stands in for the files and figures of later kernels.
#include <gmock/gmock.h>

#include <fstream>

#include "kernel_iface/cpu_control.h"
#include "kernel_iface/usage.h"
#include "scratch.h"

namespace psched::kernel {
namespace {

TEST(OldKernel, APageThatProcessesShareCountsOnce) {
  // A heap that four forks share, a library with a few pages of its own, and shared memory.
  const HeldMemory held = sum_mappings(R"(5000-6000 rw-p 00000000 00:00 0    [heap]
Rss:     4000 kB
Pss:     1000 kB
Anonymous:  4000 kB
SwapPss:   100 kB
7000-8000 rw-p 00000000 fe:01 77   /lib/libm.so
Pss:      500 kB
Anonymous:     8 kB
SwapPss:     0 kB
9000-a000 rw-s 00000000 00:01 88   /dev/zero (deleted)
Pss:      300 kB
Anonymous:     0 kB
)",
                                       {});
  EXPECT_EQ(held.anonymous, 1108 * kKiB);
  EXPECT_EQ(held.shared, 300 * kKiB);
}

// A folder stands for the group. Unlike the kernel's files, its own keep what a write leaves over.
TEST(OldKernel, TheLeastWeightStandsInForAnIdleGroup) {
  for (const auto& [file, least, usual, doubled] :
       {std::tuple{"cpu.weight", "1", "100", "200"}, {"cpu.shares", "2", "1024", "2048"}}) {
    const Scratch scratch;
    std::ofstream(scratch.file(file)).close();
    const Cgroup group(scratch.file(""));
    const CpuControl control(group);
    control.make_idle();
    EXPECT_EQ(group.read(file), least);
    control.wake();
    EXPECT_EQ(group.read(file), usual);
    control.set_weight(200);
    control.wake();
    EXPECT_EQ(group.read(file), doubled);
  }
}

}  // namespace
}  // namespace psched::kernel

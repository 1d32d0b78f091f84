#include "kernel_iface/realtime.h"

#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>
#include <future>

namespace psched::kernel {
namespace {

// The first version of struct sched_attr, which glibc does not declare.
struct SchedulingAttributes {
  std::uint32_t size = sizeof(SchedulingAttributes);
  std::uint32_t policy = SCHED_OTHER;
  std::uint64_t flags = 0;
  std::int32_t nice = 0;
  std::uint32_t priority = 0;
  // Since Linux 6.12 anyone may ask for a short turn, and is then run sooner after waking.
  std::uint64_t turn_ns = 0;
  std::uint64_t deadline_ns = 0;
  std::uint64_t period_ns = 0;
};

bool schedule_as(SchedulingAttributes attributes) {
  return syscall(SYS_sched_setattr, 0, &attributes, 0) == 0;
}

}  // namespace

bool run_in_real_time() {
  prctl(PR_SET_TIMERSLACK, 1);
  // The lowest real-time priority is above every application, and below the kernel's own threads.
  if (schedule_as({.policy = SCHED_FIFO, .priority = 1})) return true;
  run_eagerly();
  return false;
}

bool can_run_in_real_time() { return std::async(std::launch::async, run_in_real_time).get(); }

void run_eagerly() {
  constexpr std::uint64_t kShortestTurn = 100'000;
  if (!schedule_as({.nice = -10, .turn_ns = kShortestTurn})) {
    schedule_as({.nice = getpriority(PRIO_PROCESS, 0), .turn_ns = kShortestTurn});
  }
}

void run_ordinarily() { schedule_as({}); }

void stay_resident() { mlockall(MCL_CURRENT | MCL_ONFAULT); }

InheritingMutex::InheritingMutex() {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
  pthread_mutex_init(&mutex_, &attributes);
  pthread_mutexattr_destroy(&attributes);
}

}  // namespace psched::kernel

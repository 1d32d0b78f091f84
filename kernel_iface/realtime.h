// What a thread needs to be on time on a machine whose every CPU is busy.
#pragma once

#include <pthread.h>

namespace psched::kernel {

// Gives the calling thread real-time priority and exact timers. False if it only got the timers.
bool run_in_real_time();
// Tries that on a thread of its own.
bool can_run_in_real_time();
// Puts the calling thread ahead of ordinary ones, as far as it may.
void run_eagerly();
// Undoes that, for long work that should share the CPUs like any other.
void run_ordinarily();

// Keeps the code that this process has used in memory, if it may. Under pressure it would otherwise
// wait for the disk just when it is needed.
void stay_resident();

// Whoever holds it runs at the priority of whoever waits for it.
class InheritingMutex {
 public:
  InheritingMutex();
  InheritingMutex(const InheritingMutex&) = delete;
  InheritingMutex& operator=(const InheritingMutex&) = delete;
  ~InheritingMutex() { pthread_mutex_destroy(&mutex_); }

  void lock() { pthread_mutex_lock(&mutex_); }
  void unlock() { pthread_mutex_unlock(&mutex_); }

 private:
  pthread_mutex_t mutex_{};
};

}  // namespace psched::kernel

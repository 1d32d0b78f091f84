// duty ROUNDS WORK_MS WAIT_MS [THREADS]: a job without coupling. In each round, each thread uses so
// much CPU time and then sleeps, as if for a disk.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { kMostThreads = 64 };

typedef struct {
  long rounds;
  double work_ms;
  double wait_ms;
} Duty;

static double cpu_ms(void) {
  struct timespec used;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return (double)used.tv_sec * 1e3 + (double)used.tv_nsec / 1e6;
}

static void* perform(void* argument) {
  const Duty* duty = argument;
  const long wait_ns = (long)(duty->wait_ms * 1e6);
  const struct timespec pause = {wait_ns / 1000000000, wait_ns % 1000000000};
  for (long round = 0; round < duty->rounds; ++round) {
    for (const double end = cpu_ms() + duty->work_ms; cpu_ms() < end;) {
      for (volatile int turn = 0; turn < 5000; ++turn) continue;
    }
    if (wait_ns > 0) nanosleep(&pause, NULL);
  }
  return NULL;
}

int main(int argc, char** argv) {
  const long threads = argc > 4 ? strtol(argv[4], NULL, 10) : 1;
  if (argc < 4 || threads < 1 || threads > kMostThreads) {
    (void)fputs("usage: duty ROUNDS WORK_MS WAIT_MS [THREADS]\n", stderr);
    return 2;
  }
  Duty duty = {strtol(argv[1], NULL, 10), strtod(argv[2], NULL), strtod(argv[3], NULL)};
  pthread_t others[kMostThreads];
  for (long at = 1; at < threads; ++at) {
    if (pthread_create(&others[at], NULL, perform, &duty) != 0) return 1;
  }
  perform(&duty);
  for (long at = 1; at < threads; ++at) pthread_join(others[at], NULL);
  return 0;
}

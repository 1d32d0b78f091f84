// barriers ROUNDS MICROSECONDS [WAITING]: two OpenMP threads close each round of arithmetic with a
// barrier, while so many other threads only wait. A round takes about that long on a 3 GHz CPU.
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { kStepsPerMicrosecond = 750, kSmallStack = 64 * 1024 };

static void* wait_for_ever(void* unused) {
  pause();
  return unused;
}

int main(int argc, char** argv) {
  if (argc < 3) {
    (void)fputs("usage: barriers ROUNDS MICROSECONDS [WAITING]\n", stderr);
    return 2;
  }
  const long rounds = strtol(argv[1], NULL, 10);
  const long steps = strtol(argv[2], NULL, 10) * kStepsPerMicrosecond;
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, kSmallStack);
  for (long left = argc > 3 ? strtol(argv[3], NULL, 10) : 0; left > 0; --left) {
    pthread_t thread;
    if (pthread_create(&thread, &small, wait_for_ever, NULL) != 0) return 1;
  }

  uint64_t sum = 0;
#pragma omp parallel num_threads(2) reduction(+ : sum)
  for (long round = 0; round < rounds; ++round) {
    for (long step = 0; step < steps; ++step) sum = sum * 6364136223846793005U + 1;
#pragma omp barrier
  }
  printf("barriers ok: %llx\n", (unsigned long long)sum);
  return 0;
}

// pauses MB: fills that much memory, prints "ready", and then watches the clock. On each SIGUSR1 it
// prints the longest time, in seconds, for which it did not run since the last.
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static volatile sig_atomic_t asked;
static char* volatile memory;

static void on_signal(int number) { asked = number; }

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(int argc, char** argv) {
  const size_t size = argc > 1 ? strtoul(argv[1], NULL, 10) << 20U : 1;
  memory = malloc(size);
  if (memory == NULL) return 1;
  memset(memory, 1, size);
  (void)signal(SIGUSR1, on_signal);
  (void)setvbuf(stdout, NULL, _IOLBF, 0);
  puts("ready");

  const struct timespec millisecond = {0, 1000000};
  for (double last = now(), longest = 0;; nanosleep(&millisecond, NULL)) {
    const double time = now();
    if (time - last > longest) longest = time - last;
    last = time;
    if (!asked) continue;
    printf("%f\n", longest);
    longest = asked = 0;
  }
}

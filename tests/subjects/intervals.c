// intervals CPU_SECONDS: spins, then prints "START END" in microseconds for each stretch in which
// it had a CPU without a break.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { kMostStretches = 100000, kLongestStep = 30 };

static long long microseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000LL + now.tv_nsec / 1000;
}

int main(int argc, char** argv) {
  static long long stretches[kMostStretches][2];
  long long left = argc > 1 ? (long long)(strtod(argv[1], NULL) * 1e6) : 0;
  int count = 0;
  for (; left > 0 && count < kMostStretches; ++count) {
    const long long start = microseconds();
    long long end = start;
    for (long long now = start; now - end <= kLongestStep && end - start < left;
         now = microseconds()) {
      end = now;
    }
    stretches[count][0] = start;
    stretches[count][1] = end;
    left -= end - start;
  }
  for (int at = 0; at < count; ++at) printf("%lld %lld\n", stretches[at][0], stretches[at][1]);
  return 0;
}

// spin [CPU_SECONDS]: uses that much CPU time, or all that it gets.
#include <stdlib.h>
#include <time.h>

int main(int argc, char** argv) {
  const double wanted = argc > 1 ? strtod(argv[1], NULL) : -1;
  while (wanted < 0 || (double)clock() / CLOCKS_PER_SEC < wanted) {
    for (volatile int turn = 0; turn < 100000; ++turn) continue;
  }
  return 0;
}

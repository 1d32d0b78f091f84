// team: an OpenMP program that starts one thread more at each SIGUSR1, and prints "N threads".
#include <signal.h>
#include <stdio.h>

int main(void) {
  sigset_t wanted;
  sigemptyset(&wanted);
  sigaddset(&wanted, SIGUSR1);
  sigprocmask(SIG_BLOCK, &wanted, NULL);
  int number = 0;
  for (int asked = 2;; ++asked) {
    int came = 0;
#pragma omp parallel num_threads(asked) reduction(+ : came)
    came += 1;
    printf("%d threads\n", came);
    if (fflush(stdout) != 0 || sigwait(&wanted, &number) != 0) return 1;
  }
}

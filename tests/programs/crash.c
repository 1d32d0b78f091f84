// crash once MB: fills that much memory, and aborts.
// crash often MB: computes for ever, while one child after another aborts with that much memory.
// crash restless MB: the same, and a timer sends it SIGCONT every millisecond.
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static char* volatile memory;

static void continue_every_millisecond(void) {
  struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT};
  const struct itimerspec often = {{0, 1000000}, {0, 1000000}};
  timer_t timer = NULL;
  if (timer_create(CLOCK_MONOTONIC, &event, &timer) != 0) exit(1);
  timer_settime(timer, 0, &often, NULL);
}

static void do_nothing(int number) { (void)number; }

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const size_t size = strtoul(argv[2], NULL, 10) << 20;
  memory = malloc(size);
  if (memory == NULL) return 1;
  memset(memory, 1, size);
  if (strcmp(argv[1], "once") == 0) abort();
  if (strcmp(argv[1], "restless") == 0) {
    // Without a handler the signal counts as ignored, and the timer is not set again.
    const struct sigaction action = {.sa_handler = do_nothing, .sa_flags = SA_RESTART};
    sigaction(SIGCONT, &action, NULL);
    continue_every_millisecond();
  }
  for (;;) {
    const pid_t child = fork();
    if (child == 0) abort();
    while (waitpid(child, NULL, WNOHANG) == 0) continue;
  }
}

// hog [private=MB] [small=MB] [shared=MB] [sparse=MB] [spin] [fork]: fills that much memory of each
// kind, and prints "ready". `small` is private without huge pages, and `sparse` lies in a
// reservation of 64 GB. With `fork` a child maps it all too. On SIGUSR1 it checks every page, and
// exits with 0 if none has changed.
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { kMostRegions = 8, kWordsPerPage = 4096 / sizeof(uintptr_t) };

struct Region {
  volatile uintptr_t* words;
  size_t count;
};

static volatile sig_atomic_t asked;

static void on_signal(int number) { asked = number; }

static int is(const char* word, const char* kind) { return strncmp(word, kind, strlen(kind)) == 0; }

static struct Region fill(const char* word) {
  const size_t size = strtoul(strchr(word, '=') + 1, NULL, 10) << 20U;
  const size_t reserved = is(word, "sparse") ? (size_t)64 << 30U : size;
  void* start =
      mmap(NULL, reserved, PROT_READ | PROT_WRITE,
           (is(word, "shared") ? MAP_SHARED : MAP_PRIVATE) | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) abort();
  if (is(word, "small")) madvise(start, size, MADV_NOHUGEPAGE);
  const struct Region region = {start, size / sizeof(uintptr_t)};
  for (size_t at = 0; at < region.count; at += kWordsPerPage) region.words[at] = at + 1;
  return region;
}

static int intact(const struct Region* regions, int count) {
  for (const struct Region* region = regions; region < regions + count; ++region) {
    for (size_t at = 0; at < region->count; at += kWordsPerPage) {
      if (region->words[at] != at + 1) return 0;
    }
  }
  return 1;
}

int main(int argc, char** argv) {
  struct Region regions[kMostRegions];
  int count = 0;
  int spins = 0;
  int forks = 0;
  (void)signal(SIGUSR1, on_signal);
  for (int at = 1; at < argc && count < kMostRegions; ++at) {
    spins |= is(argv[at], "spin");
    forks |= is(argv[at], "fork");
    if (strchr(argv[at], '=') != NULL) regions[count++] = fill(argv[at]);
  }
  // A child maps shared pages only once it has read them.
  if (!forks || (fork() == 0 && intact(regions, count))) {
    printf("ready\n");
    (void)fflush(stdout);
  }
  while (!asked) {
    if (!spins) sleep(1);
  }
  return intact(regions, count) ? 0 : 1;
}

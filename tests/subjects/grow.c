// grow SHAPE MB[,MB]... SECONDS: comes to that size, computes for that much CPU time, and exits
// with 0 if its pages are unchanged. A task of an array takes the size with its index, from 0.
//
//   once    fills it all at once              forks   three children each copy a quarter of it
//   late    does so after two seconds         tmpfs   it is a closed file in /dev/shm
//   slow    fills it as it computes           cache   it also writes and reads a file as large
//   bursts  fills a quarter after each pause  idle    it sleeps, and does not compute
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { kMegabyte = 1 << 20, kPage = 4096, kChildren = 3, kBursts = 4 };

static void require(int holds, const char* what) {
  if (holds) return;
  perror(what);
  _exit(1);
}

static double cpu_time(void) { return (double)clock() / CLOCKS_PER_SEC; }

static void compute(double seconds) {
  for (const double end = cpu_time() + seconds; cpu_time() < end;) {
    for (volatile int count = 0; count < 100000; ++count) continue;
  }
}

static char* reserve(size_t megabytes) {
  void* start = mmap(NULL, (megabytes + 1) * kMegabyte, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  require(start != MAP_FAILED, "mmap");
  return start;
}

static void fill(volatile char* region, size_t from, size_t to, char value) {
  for (size_t at = from * kMegabyte; at < to * kMegabyte; at += kPage) region[at] = value;
}

static int holds(const volatile char* region, size_t megabytes, char value) {
  for (size_t at = 0; at < megabytes * kMegabyte; at += kPage) {
    if (region[at] != value) return 0;
  }
  return 1;
}

static void write_and_read(char* path, size_t megabytes) {
  static char block[kMegabyte];
  const int file = mkstemp(path);
  require(file >= 0, path);
  for (size_t at = 0; at < megabytes; ++at)
    require(write(file, block, kMegabyte) == kMegabyte, path);
  require(lseek(file, 0, SEEK_SET) == 0, path);
  while (read(file, block, kMegabyte) > 0) continue;
  close(file);
}

// Each child's pages are its parent's until it writes them, which its resident size does not show.
static int grow_by_forks(size_t megabytes, double seconds) {
  const size_t each = megabytes / (kChildren + 1);
  char* region = reserve(each);
  fill(region, 0, each, 1);
  for (int child = 0; child < kChildren; ++child) {
    if (fork() != 0) continue;
    fill(region, 0, each, 2);
    compute(seconds / (double)kChildren);
    _exit(holds(region, each, 2) ? 0 : 1);
  }
  int intact = 0;
  for (int status = 0; wait(&status) > 0;) intact += status == 0;
  return intact == kChildren && holds(region, each, 1);
}

static int grow(const char* shape, size_t megabytes, double seconds) {
  if (strcmp(shape, "forks") == 0) return grow_by_forks(megabytes, seconds);
  if (strcmp(shape, "tmpfs") == 0) {
    char path[] = "/dev/shm/grow.XXXXXX";
    write_and_read(path, megabytes);
    compute(seconds);
    return unlink(path) == 0;
  }
  char* region = reserve(megabytes);
  const int is_slow = strcmp(shape, "slow") == 0;
  const int has_bursts = strcmp(shape, "bursts") == 0;
  const size_t steps = is_slow ? megabytes : has_bursts ? kBursts : 1;
  if (strcmp(shape, "late") == 0) sleep(2);
  for (size_t step = 0; step < steps; ++step) {
    if (has_bursts) usleep(500000);
    fill(region, megabytes * step / steps, megabytes * (step + 1) / steps, 1);
    if (is_slow) compute(seconds / (double)steps);
  }
  if (strcmp(shape, "cache") == 0) {
    char path[] = "grow.XXXXXX";
    write_and_read(path, megabytes);
    unlink(path);
  }
  if (strcmp(shape, "idle") == 0) {
    sleep((unsigned)seconds);
  } else if (!is_slow) {
    compute(seconds);
  }
  return holds(region, megabytes, 1);
}

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const char* size = argv[2];
  const char* index = getenv("PSCHED_ARRAY_INDEX");
  for (long skipped = index != NULL ? strtol(index, NULL, 10) : 0; skipped > 0; --skipped) {
    if (strchr(size, ',') != NULL) size = strchr(size, ',') + 1;
  }
  return grow(argv[1], strtoul(size, NULL, 10), strtod(argv[3], NULL)) ? 0 : 1;
}

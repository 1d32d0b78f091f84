// Preloaded, it stands in for a directory server that hangs: looking up user 61001, who is called
// "ann", takes for as long as the file $SLOW_WHILE exists.
#include <dlfcn.h>
#include <pwd.h>
#include <stdlib.h>
#include <unistd.h>

typedef int (*Lookup)(uid_t, struct passwd*, char*, size_t, struct passwd**);

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved names.
int getpwuid_r(uid_t uid, struct passwd* row, char* buffer, size_t size, struct passwd** found) {
  if (uid != 61001) return ((Lookup)dlsym(RTLD_NEXT, "getpwuid_r"))(uid, row, buffer, size, found);
  while (access(getenv("SLOW_WHILE"), F_OK) == 0) usleep(5000);
  *row = (struct passwd){.pw_name = "ann", .pw_uid = uid, .pw_gid = uid};
  *found = row;
  return 0;
}

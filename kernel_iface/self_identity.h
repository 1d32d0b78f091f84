// Whom a process runs as, and under which limits: read from one process and taken on by another.
#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <vector>

#include "config/fields.h"

namespace psched::kernel {

struct Identity {
  uid_t uid = 0;
  std::vector<gid_t> groups;                         // Its own first.
  std::vector<std::array<std::uint64_t, 2>> limits;  // Soft and hard, by resource.
  int nice = 0;
  int io_priority = 0;             // As ionice sets it.
  bool no_new_privileges = false;  // Set-uid programs give it nothing.
  PSCHED_FIELDS(uid, groups, limits, nice, io_priority, no_new_privileges)
};

// The user and groups are the caller's to know. Throws if the process is gone.
Identity identity_of(pid_t pid, uid_t uid, std::vector<gid_t> groups);

// For good, and without the priority that a daemon has. Only root can change its user and groups.
// A limit that may not be raised so far stays at the most that it may.
void become(const Identity& identity);

}  // namespace psched::kernel

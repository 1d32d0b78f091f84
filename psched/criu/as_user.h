// While one exists, the kernel checks this process as if it were that user. Root touches a path
// that an application has named only so: its owner may have put a link, or another's file, there
// since.
#pragma once

#include <grp.h>
#include <unistd.h>

#include <cstdlib>

#include "config/error.h"
#include "kernel_iface/self_identity.h"

namespace psched::criu {

class AsUser {
 public:
  explicit AsUser(const kernel::Identity& user) {
    if (setgroups(user.groups.size(), user.groups.data()) != 0 || setegid(user.groups.at(0)) != 0 ||
        seteuid(user.uid) != 0) {
      throw_errno("cannot act as user {}", user.uid);
    }
  }
  AsUser(const AsUser&) = delete;
  AsUser& operator=(const AsUser&) = delete;
  ~AsUser() {
    if (seteuid(0) != 0 || setegid(0) != 0 || setgroups(0, nullptr) != 0) std::abort();
  }
};

}  // namespace psched::criu

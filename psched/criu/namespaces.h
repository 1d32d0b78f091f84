// CRIU runs in the shepherd's pid and mount namespaces, or it would save them, and root would have
// to rebuild them. So they must be ones that no user has had a hand in.
#pragma once

#include "kernel_iface/descriptor.h"
#include "kernel_iface/process.h"

namespace psched::criu {

class Namespaces {
 public:
  static Namespaces ours() { return Namespaces("self"); }
  // Throws unless they are root's, and show the files that ours do.
  static Namespaces of(kernel::ProcessId shepherd);

  void enter_mounts() const;
  // That takes effect for the children to come.
  void enter_pids() const;
  // Throws unless the process is in these two, and in our own of the other kinds.
  void check_member(const kernel::ProcessStat& process) const;

 private:
  explicit Namespaces(const std::string& process);

  kernel::Descriptor mounts_;
  kernel::Descriptor pids_;
};

}  // namespace psched::criu

// The BPF programs on a v2 group, which is how systemd and batch systems keep its members from
// devices and from the network. Only root can see them; to anyone else a group has none.
#pragma once

#include <linux/bpf.h>

#include <cstdint>
#include <vector>

#include "kernel_iface/cgroup.h"
#include "kernel_iface/origin.h"

namespace psched::kernel {

class CgroupPrograms {
 public:
  // A group that is gone has none.
  explicit CgroupPrograms(const Cgroup& group);

  // The code is empty where the kernel hides it, as under net.core.bpf_jit_harden=2.
  std::vector<ProgramCode> device_rules() const;
  bool filters_network() const;

  // Gives it the other's programs in place of its own.
  void share(const CgroupPrograms& other) const;
  // For when no group has these programs any more.
  void load_device_rules(const std::vector<ProgramCode>& rules) const;
  void replace_device_rule(const ProgramCode& code) const;

 private:
  std::vector<std::uint32_t> attached(bpf_attach_type hook) const;
  void attach(const Descriptor& program, bpf_attach_type hook) const;
  void detach(const Descriptor& program, bpf_attach_type hook) const;

  std::string path_;
  Descriptor folder_;
};

}  // namespace psched::kernel

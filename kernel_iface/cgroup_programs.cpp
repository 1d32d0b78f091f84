#include "kernel_iface/cgroup_programs.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "config/error.h"

namespace psched::kernel {
namespace {

constexpr std::array kNetworkHooks{BPF_CGROUP_INET_INGRESS, BPF_CGROUP_INET_EGRESS,
                                   BPF_CGROUP_INET4_BIND, BPF_CGROUP_INET6_BIND};

// The kernel refuses a request that has anything but zeros beyond the fields in use.
bpf_attr blank_request() {
  bpf_attr request;
  std::memset(&request, 0, sizeof request);
  return request;
}

int call_bpf(bpf_cmd command, bpf_attr& request) {
  return static_cast<int>(syscall(SYS_bpf, command, &request, sizeof request));
}

std::uint64_t address_of(const void* data) { return std::bit_cast<std::uintptr_t>(data); }

Descriptor open_program(std::uint32_t id) {
  bpf_attr request = blank_request();
  request.prog_id = id;
  return Descriptor(call_bpf(BPF_PROG_GET_FD_BY_ID, request));
}

// Copies as much of the program's code as fits.
bpf_prog_info inspect(const Descriptor& program, ProgramCode& code) {
  bpf_prog_info info{};
  info.xlated_prog_len = static_cast<std::uint32_t>(code.size() * sizeof(bpf_insn));
  info.xlated_prog_insns = address_of(code.data());
  bpf_attr request = blank_request();
  request.info.bpf_fd = program.get();
  request.info.info_len = sizeof info;
  request.info.info = address_of(&info);
  return call_bpf(BPF_OBJ_GET_INFO_BY_FD, request) == 0 ? info : bpf_prog_info{};
}

// The kernel rewrites no instruction of a device program that has no maps, so it loads again.
ProgramCode code_of(const Descriptor& program) {
  ProgramCode code;
  code.resize(inspect(program, code).xlated_prog_len / sizeof(bpf_insn));
  const bpf_prog_info info = inspect(program, code);
  return info.xlated_prog_insns == 0 || info.nr_map_ids > 0 ? ProgramCode() : code;
}

Descriptor load_device_program(const ProgramCode& code) {
  bpf_attr request = blank_request();
  request.prog_type = BPF_PROG_TYPE_CGROUP_DEVICE;
  request.insns = address_of(code.data());
  request.insn_cnt = static_cast<std::uint32_t>(code.size());
  request.license = address_of("GPL");  // It calls no helper, which is all that this decides.
  return Descriptor(call_bpf(BPF_PROG_LOAD, request));
}

}  // namespace

CgroupPrograms::CgroupPrograms(const Cgroup& group)
    : path_(group.path()), folder_(open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {}

std::vector<std::uint32_t> CgroupPrograms::attached(bpf_attach_type hook) const {
  constexpr std::uint32_t kMostOnOneHook = 64;  // The kernel's own limit.
  std::vector<std::uint32_t> ids(kMostOnOneHook);
  bpf_attr request = blank_request();
  request.query.target_fd = folder_.get();
  request.query.attach_type = hook;
  request.query.prog_ids = address_of(ids.data());
  request.query.prog_cnt = kMostOnOneHook;
  ids.resize(call_bpf(BPF_PROG_QUERY, request) == 0 ? request.query.prog_cnt : 0);
  return ids;
}

std::vector<ProgramCode> CgroupPrograms::device_rules() const {
  std::vector<ProgramCode> rules;
  for (const std::uint32_t id : attached(BPF_CGROUP_DEVICE))
    rules.push_back(code_of(open_program(id)));
  return rules;
}

bool CgroupPrograms::filters_network() const {
  return std::ranges::any_of(kNetworkHooks, [&](auto hook) { return !attached(hook).empty(); });
}

void CgroupPrograms::share(const CgroupPrograms& other) const {
  const auto share_hook = [&](bpf_attach_type hook) {
    const std::vector<std::uint32_t> wanted = other.attached(hook);
    const std::vector<std::uint32_t> present = attached(hook);
    // The new ones first, so that there is no moment without a rule.
    for (const std::uint32_t id : wanted) {
      if (std::ranges::count(present, id) == 0) attach(open_program(id), hook);
    }
    for (const std::uint32_t id : present) {
      if (std::ranges::count(wanted, id) == 0) detach(open_program(id), hook);
    }
  };
  share_hook(BPF_CGROUP_DEVICE);
  std::ranges::for_each(kNetworkHooks, share_hook);
}

void CgroupPrograms::load_device_rules(const std::vector<ProgramCode>& rules) const {
  if (!attached(BPF_CGROUP_DEVICE).empty()) return;
  for (const ProgramCode& code : rules) {
    const Descriptor program = load_device_program(code);
    if (!program) {
      throw Error(
          "its submitter's device rules cannot be set up again now that their cgroup has gone; "
          "stay logged in, or use loginctl enable-linger");
    }
    attach(program, BPF_CGROUP_DEVICE);
  }
}

void CgroupPrograms::replace_device_rule(const ProgramCode& code) const {
  const Descriptor program = load_device_program(code);
  if (!program) throw_errno("cannot load a device filter");
  const std::vector<std::uint32_t> earlier = attached(BPF_CGROUP_DEVICE);
  attach(program, BPF_CGROUP_DEVICE);
  for (const std::uint32_t id : earlier) detach(open_program(id), BPF_CGROUP_DEVICE);
}

void CgroupPrograms::attach(const Descriptor& program, bpf_attach_type hook) const {
  bpf_attr request = blank_request();
  request.target_fd = folder_.get();
  request.attach_bpf_fd = program.get();
  request.attach_type = hook;
  request.attach_flags = BPF_F_ALLOW_MULTI;
  if (call_bpf(BPF_PROG_ATTACH, request) != 0)
    throw_errno("cannot give {} its rules for devices and the network", path_);
}

void CgroupPrograms::detach(const Descriptor& program, bpf_attach_type hook) const {
  bpf_attr request = blank_request();
  request.target_fd = folder_.get();
  request.attach_bpf_fd = program.get();
  request.attach_type = hook;
  call_bpf(BPF_PROG_DETACH, request);
}

}  // namespace psched::kernel

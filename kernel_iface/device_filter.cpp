#include "kernel_iface/device_filter.h"

#include <fcntl.h>

#include <algorithm>
#include <bit>
#include <cstddef>

#include "config/error.h"
#include "kernel_iface/cgroup_programs.h"

namespace psched::kernel {
namespace {

// Writes a device program. The kernel runs it at each open, and 1 lets that go on.
class DeviceProgram {
 public:
  DeviceProgram() {
    load(kKind, offsetof(bpf_cgroup_dev_ctx, access_type));
    load(kMajor, offsetof(bpf_cgroup_dev_ctx, major));
    load(kMinor, offsetof(bpf_cgroup_dev_ctx, minor));
    add(BPF_ALU | BPF_AND | BPF_K, kKind, 0, UINT16_MAX);
    add(BPF_JMP | BPF_JEQ | BPF_K, kKind, 2, BPF_DEVCG_DEV_CHAR);
    answer(true);
  }

  void answer_for(const DeviceRange& range, bool allows) {
    add(BPF_JMP | BPF_JNE | BPF_K, kMajor, 4, range.major);
    add(BPF_JMP | BPF_JLT | BPF_K, kMinor, 3, range.first);
    add(BPF_JMP | BPF_JGT | BPF_K, kMinor, 2, range.last);
    answer(allows);
  }
  // Two instructions, which the jumps above count on.
  void answer(bool allows) {
    add(BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, 0, allows ? 1 : 0);
    add(BPF_JMP | BPF_EXIT, BPF_REG_0, 0, 0);
  }

  const ProgramCode& code() const { return code_; }

 private:
  static constexpr std::uint8_t kKind = BPF_REG_2;
  static constexpr std::uint8_t kMajor = BPF_REG_3;
  static constexpr std::uint8_t kMinor = BPF_REG_4;

  void load(std::uint8_t target, std::int16_t offset) {
    add(BPF_LDX | BPF_MEM | BPF_W, target, offset, 0, BPF_REG_1);
  }
  void add(std::uint8_t operation, std::uint8_t target, std::int16_t offset, unsigned value,
           std::uint8_t source = 0) {
    bpf_insn instruction{.code = operation, .off = offset, .imm = static_cast<std::int32_t>(value)};
    instruction.dst_reg = target & 0xfU;
    instruction.src_reg = source & 0xfU;
    code_.push_back(std::bit_cast<std::uint64_t>(instruction));
  }

  ProgramCode code_;
};

bool covers(const std::vector<DeviceRange>& ranges, unsigned major, unsigned minor) {
  return std::ranges::any_of(ranges, [&](const DeviceRange& range) {
    return range.major == major && range.first <= minor && minor <= range.last;
  });
}

std::string legacy_rule(unsigned major, auto minor) {
  return fmt::format("c {}:{} rwm", major, minor);
}

// Where a group lists what it allows, a denial removes only an entry that is just like it.
void spell_out_wildcard(const Cgroup& group, unsigned major) {
  constexpr unsigned kMinors = 256;
  if (group.read("devices.list").find(fmt::format("c {}:* ", major)) == std::string::npos) return;
  group.write("devices.deny", legacy_rule(major, '*'));
  for (unsigned minor = 0; minor < kMinors; ++minor)
    group.try_write("devices.allow", legacy_rule(major, minor));
}

}  // namespace

void DeviceFilter::attach_to(const Cgroup& unified) const {
  DeviceProgram program;
  for (const DeviceRange& range : excepted) program.answer_for(range, true);
  for (const DeviceRange& range : denied) program.answer_for(range, false);
  program.answer(true);
  CgroupPrograms(unified).replace_device_rule(program.code());
}

void DeviceFilter::write_to(const Cgroup& legacy) const {
  const Descriptor deny = legacy.open("devices.deny", O_WRONLY);
  for (const auto& [major, first, last] : denied) {
    spell_out_wildcard(legacy, major);
    for (unsigned minor = first; minor <= last; ++minor) {
      if (covers(excepted, major, minor)) {
        // That is refused if a group above denies it.
        legacy.try_write("devices.allow", legacy_rule(major, minor));
      } else if (!write_all(deny.get(), legacy_rule(major, minor))) {
        throw_errno("cannot deny {} the device {}:{}", legacy.path(), major, minor);
      }
    }
  }
}

}  // namespace psched::kernel

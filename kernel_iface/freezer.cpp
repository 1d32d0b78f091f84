#include "kernel_iface/freezer.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "kernel_iface/kernel_text.h"

namespace psched::kernel {
namespace {

// A control file that stays open, and is read and written without a seek or an allocation.
class KeptFile {
 public:
  using Buffer = std::array<char, 256>;

  KeptFile(const Cgroup& group, std::string_view name, int flags) : fd_(group.open(name, flags)) {}

  // Empty once the group has been removed.
  std::string_view read(Buffer& into) const {
    return {into.data(), static_cast<std::size_t>(
                             std::max<ssize_t>(pread(fd_.get(), into.data(), into.size(), 0), 0))};
  }
  // It fails only once the group has been removed.
  void write(std::string_view value) const {
    std::ignore = pwrite(fd_.get(), value.data(), value.size(), 0);
  }

 private:
  Descriptor fd_;
};

class UnifiedFreezer final : public Freezer {
 public:
  explicit UnifiedFreezer(Cgroup group)
      : group_(std::move(group)),
        control_(group_, "cgroup.freeze", O_WRONLY),
        events_(group_, "cgroup.events", O_RDONLY) {}

  void freeze() override { control_.write("1"); }
  void thaw() override { control_.write("0"); }
  bool frozen() override {
    KeptFile::Buffer buffer;
    return events_.read(buffer).find("frozen 0") == std::string_view::npos;
  }

  std::vector<pid_t> processes() override { return group_.members(); }
  Duration cpu_time() override {
    return Duration(keyed_number(group_.read("cpu.stat"), "usage_usec "));
  }
  void kill() override {
    // Linux has had this file since 5.14.
    if (!group_.try_write("cgroup.kill", "1")) Freezer::kill();
  }

 private:
  Cgroup group_;
  KeptFile control_;
  KeptFile events_;
};

class LegacyFreezer final : public Freezer {
 public:
  explicit LegacyFreezer(Cgroup group)
      : group_(std::move(group)), state_(group_, "freezer.state", O_RDWR) {}

  void freeze() override { state_.write("FROZEN"); }
  void thaw() override { state_.write("THAWED"); }
  bool frozen() override {
    KeptFile::Buffer buffer;
    const std::string_view state = state_.read(buffer);
    return state.empty() || state.starts_with("FROZEN");
  }

  std::vector<pid_t> processes() override { return group_.members(); }

 private:
  Cgroup group_;
  KeptFile state_;
};

}  // namespace

std::unique_ptr<Freezer> Freezer::cgroup2(const Cgroup& group) {
  return std::make_unique<UnifiedFreezer>(group);
}

std::unique_ptr<Freezer> Freezer::cgroup1(const Cgroup& group) {
  return std::make_unique<LegacyFreezer>(group);
}

Duration Freezer::cpu_time() {
  Duration total{};
  for (const pid_t pid : processes()) {
    if (const auto stat = stat_process(pid)) total += stat->cpu_time;
  }
  return total;
}

void Freezer::kill() {
  // Frozen, they cannot fork faster than we kill. Under v1 they die only at the thaw.
  freeze();
  constexpr std::size_t kMostAtOnce = 512;
  std::vector<Process> held;
  for (const pid_t pid : processes()) {
    if (auto process = Process::open(pid)) held.push_back(std::move(*process));
    if (held.size() == kMostAtOnce) break;
  }
  // A pid that is still listed after we took hold of its process was not reused in between.
  const std::vector<pid_t> listed = processes();
  for (const Process& process : held) {
    if (std::ranges::count(listed, process.pid()) > 0) process.signal(SIGKILL);
  }
  thaw();
}

}  // namespace psched::kernel

#include "kernel_iface/freezer.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <mutex>

#include "kernel_iface/core_dumps.h"
#include "kernel_iface/kernel_text.h"
#include "kernel_iface/realtime.h"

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

class CgroupFreezer : public Freezer {
 public:
  explicit CgroupFreezer(const Cgroup& group) : group_(group), dumps_(group) {}

  void freeze() final { change_to(true); }
  void thaw() final { change_to(false); }
  bool frozen() final {
    const std::scoped_lock lock(mutex_);
    return dumps_.has_stopped_others() || group_is_frozen();
  }

  bool freeze_sparing_core_dumps() final {
    const std::scoped_lock lock(mutex_);
    if (dumps_.stop_others()) return true;
    set_frozen(true);
    return false;
  }
  std::optional<Duration> review_core_dumps() final {
    const std::scoped_lock lock(mutex_);
    if (!dumps_.has_stopped_others()) return std::nullopt;
    if (const std::optional<Duration> pause = dumps_.review()) return pause;
    set_frozen(true);
    dumps_.continue_others();
    return std::nullopt;
  }

  std::vector<pid_t> processes() final { return group_.members(); }

 protected:
  const Cgroup& group() const { return group_; }

 private:
  virtual void set_frozen(bool frozen) = 0;
  virtual bool group_is_frozen() = 0;

  void change_to(bool frozen) {
    const std::scoped_lock lock(mutex_);
    set_frozen(frozen);
    dumps_.continue_others();
  }

  Cgroup group_;
  InheritingMutex mutex_;
  CoreDumps dumps_;
};

class UnifiedFreezer final : public CgroupFreezer {
 public:
  explicit UnifiedFreezer(const Cgroup& group)
      : CgroupFreezer(group),
        control_(group, "cgroup.freeze", O_WRONLY),
        events_(group, "cgroup.events", O_RDONLY) {}

  Duration cpu_time() override {
    return Duration(keyed_number(group().read("cpu.stat"), "usage_usec "));
  }
  void kill() override {
    // Linux has had this file since 5.14.
    if (!group().try_write("cgroup.kill", "1")) Freezer::kill();
  }

 private:
  void set_frozen(bool frozen) override { control_.write(frozen ? "1" : "0"); }
  bool group_is_frozen() override {
    KeptFile::Buffer buffer;
    return events_.read(buffer).find("frozen 0") == std::string_view::npos;
  }

  KeptFile control_;
  KeptFile events_;
};

class LegacyFreezer final : public CgroupFreezer {
 public:
  explicit LegacyFreezer(const Cgroup& group)
      : CgroupFreezer(group), state_(group, "freezer.state", O_RDWR) {}

 private:
  void set_frozen(bool frozen) override { state_.write(frozen ? "FROZEN" : "THAWED"); }
  bool group_is_frozen() override {
    KeptFile::Buffer buffer;
    const std::string_view state = state_.read(buffer);
    return state.empty() || state.starts_with("FROZEN");
  }

  KeptFile state_;
};

}  // namespace

std::unique_ptr<Freezer> Freezer::cgroup2(const Cgroup& group) {
  return std::make_unique<UnifiedFreezer>(group);
}

std::unique_ptr<Freezer> Freezer::cgroup1(const Cgroup& group) {
  return std::make_unique<LegacyFreezer>(group);
}

bool Freezer::freeze_sparing_core_dumps() {
  freeze();
  return false;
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
  try {
    for (const pid_t pid : processes()) {
      if (auto process = Process::open(pid)) held.push_back(std::move(*process));
      if (held.size() == kMostAtOnce) break;
    }
  } catch (const std::system_error&) {
    // Out of descriptors. One is needed to read the list, and the next call takes more.
    if (!held.empty()) held.pop_back();
  }
  // A pid that is still listed after we took hold of its process was not reused in between.
  const std::vector<pid_t> listed = processes();
  for (const Process& process : held) {
    if (std::ranges::count(listed, process.pid()) > 0) process.signal(SIGKILL);
  }
  thaw();
}

}  // namespace psched::kernel

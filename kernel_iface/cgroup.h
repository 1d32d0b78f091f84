// One control group, of either version, and the hierarchies that hold them. The control files are
// written directly: libcgroup takes 36 us for a freeze that costs 0.8 us on a kept descriptor, and
// silently does nothing for a v2 group without a controller.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kernel_iface/descriptor.h"

namespace psched::kernel {

class Cgroup {
 public:
  explicit Cgroup(std::string path) : path_(std::move(path)) {}

  const std::string& path() const { return path_; }
  std::string name() const { return path_.substr(path_.rfind('/') + 1); }
  Cgroup child(std::string_view name) const;
  Cgroup parent() const;
  std::vector<Cgroup> children() const;
  // Whether the other is this group, or lies beneath it.
  bool encloses(const Cgroup& other) const { return (other.path_ + '/').starts_with(path_ + '/'); }

  bool exists() const;
  bool has(std::string_view file) const;
  // One that is already there will do.
  void make() const;
  // True if it is gone. The kernel refuses while it has members or children.
  bool remove() const;

  Descriptor open(std::string_view file, int flags) const;
  // Without the last newline; empty if it cannot be read.
  std::string read(std::string_view file) const;
  void write(std::string_view file, std::string_view value) const;
  // Leaves the cause of a failure in errno.
  bool try_write(std::string_view file, std::string_view value) const;

  std::vector<pid_t> members() const;
  // After an idle spell this waits out an RCU grace period, some 10 ms.
  void admit(pid_t pid) const;

 private:
  std::string path_;
};

// Enables for a v2 group's children those of `controllers` that it has. False if that is refused.
bool delegate(const Cgroup& group, const std::vector<std::string_view>& controllers);

// As /proc/PID/cgroup has them; empty if the process is gone.
std::string list_cgroups_of(pid_t pid);
// The group that such a listing names for a v1 controller, or with none for v2.
std::optional<std::string_view> listed_cgroup(std::string_view listing,
                                              std::string_view controller);

class Hierarchy {
 public:
  static std::optional<Hierarchy> unified();
  static std::optional<Hierarchy> legacy(const char* controller);

  const std::string& controller() const { return controller_; }
  Cgroup top() const { return Cgroup(mount_); }
  // `name` is as /proc/PID/cgroup has it, or a path beneath the mount point.
  Cgroup group(std::string_view name) const;
  std::optional<Cgroup> group_in(std::string_view listing) const;
  std::optional<Cgroup> group_of(pid_t pid) const { return group_in(list_cgroups_of(pid)); }

 private:
  Hierarchy(std::string mount, std::string controller);

  std::string mount_;
  std::string controller_;  // Empty for v2.
  // A container may have only this part of the hierarchy mounted.
  std::string mounted_root_;
};

}  // namespace psched::kernel

#include "kernel_iface/cgroup.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <memory>

#include "config/error.h"
#include "kernel_iface/kernel_text.h"

#ifdef PSCHED_HAS_LIBCGROUP
#include <libcgroup.h>
#endif

namespace psched::kernel {
namespace {

struct Mount {
  std::string root;
  std::string point;
  std::string type;
  std::string options;
};

std::vector<Mount> mounts() {
  std::vector<Mount> found;
  const std::string table = try_read_file("/proc/self/mountinfo").value_or("");
  for (const std::string_view line : split(table, '\n')) {
    const auto fields = split_blanks(line);
    const auto dash = std::ranges::find(fields, "-");
    if (dash - fields.begin() < 5 || fields.end() - dash < 4) continue;
    found.push_back({std::string(fields[3]), std::string(fields[4]), std::string(dash[1]),
                     std::string(dash[3])});
  }
  return found;
}

std::optional<std::string> legacy_mount(const char* controller) {
#ifdef PSCHED_HAS_LIBCGROUP
  static const bool usable = cgroup_init() == 0;
  char* found = nullptr;
  if (!usable || cgroup_get_subsys_mount_point(controller, &found) != 0) return std::nullopt;
  const std::unique_ptr<char, decltype(&free)> mount(found, free);
  // libcgroup also answers for the controllers of v2, which has no such file.
  if (Cgroup(found).has("tasks")) return found;
#else
  for (const Mount& one : mounts()) {
    if (one.type == "cgroup" && std::ranges::count(split(one.options, ','), controller) > 0)
      return one.point;
  }
#endif
  return std::nullopt;
}

// What is left of `path` beneath `top`, if it lies there.
std::optional<std::string_view> relative_to(std::string_view top, std::string_view path) {
  if (!path.starts_with(top)) return std::nullopt;
  path.remove_prefix(top.size());
  if (!path.empty() && path[0] != '/') return std::nullopt;
  return path;
}

}  // namespace

Cgroup Cgroup::child(std::string_view name) const {
  return Cgroup(fmt::format("{}/{}", path_, name));
}

Cgroup Cgroup::parent() const { return Cgroup(path_.substr(0, path_.rfind('/'))); }

std::vector<Cgroup> Cgroup::children() const {
  std::vector<Cgroup> groups;
  for (const std::string& name : list_directory(path_)) {
    if (Cgroup group = child(name); group.exists()) groups.push_back(std::move(group));
  }
  return groups;
}

bool Cgroup::exists() const { return has("cgroup.procs"); }

bool Cgroup::has(std::string_view file) const {
  return access(child(file).path_.c_str(), F_OK) == 0;
}

void Cgroup::make() const {
  if (mkdir(path_.c_str(), 0755) != 0 && errno != EEXIST) throw_errno("cannot make {}", path_);
}

bool Cgroup::remove() const { return rmdir(path_.c_str()) == 0 || errno == ENOENT; }

Descriptor Cgroup::open(std::string_view file, int flags) const {
  return Descriptor::open(child(file).path_, flags);
}

std::string Cgroup::read(std::string_view file) const {
  return std::string(trim(try_read_file(child(file).path_).value_or("")));
}

void Cgroup::write(std::string_view file, std::string_view value) const {
  if (!try_write(file, value)) throw_errno("cannot write {} to {}/{}", value, path_, file);
}

bool Cgroup::try_write(std::string_view file, std::string_view value) const {
  const Descriptor control(::open(child(file).path_.c_str(), O_WRONLY | O_CLOEXEC));
  return control && write_all(control.get(), value);
}

std::vector<pid_t> Cgroup::members() const {
  std::vector<pid_t> pids;
  const std::string listed = read("cgroup.procs");
  for (const std::string_view word : split_blanks(listed)) {
    // A process of another pid namespace is listed as 0, which to kill() would mean us.
    if (const auto pid = leading_number<pid_t>(word); pid > 0) pids.push_back(pid);
  }
  return pids;
}

void Cgroup::admit(pid_t pid) const { write("cgroup.procs", std::to_string(pid)); }

bool delegate(const Cgroup& group, const std::vector<std::string_view>& controllers) {
  const std::string offered = group.read("cgroup.controllers");
  const std::string enabled = group.read("cgroup.subtree_control");
  std::string wanted;
  for (const std::string_view name : controllers) {
    if (std::ranges::count(split_blanks(offered), name) >
        std::ranges::count(split_blanks(enabled), name)) {
      wanted += fmt::format("+{} ", name);
    }
  }
  return wanted.empty() || group.try_write("cgroup.subtree_control", wanted);
}

std::string list_cgroups_of(pid_t pid) {
  return try_read_file(fmt::format("/proc/{}/cgroup", pid)).value_or("");
}

std::optional<std::string_view> listed_cgroup(std::string_view listing,
                                              std::string_view controller) {
  for (std::string_view line : split(listing, '\n')) {
    line.remove_prefix(line.find(':') + 1);
    const std::size_t colon = line.find(':');
    if (colon == std::string_view::npos) continue;
    const auto controllers = split(line.substr(0, colon), ',');
    if (controller.empty() ? controllers.empty() : std::ranges::count(controllers, controller) > 0)
      return line.substr(colon + 1);
  }
  return std::nullopt;
}

Hierarchy::Hierarchy(std::string mount, std::string controller)
    : mount_(std::move(mount)), controller_(std::move(controller)) {
  for (const Mount& one : mounts()) {
    if (one.point == mount_) mounted_root_ = one.root == "/" ? "" : one.root;
  }
}

std::optional<Hierarchy> Hierarchy::unified() {
  for (const Mount& one : mounts()) {
    if (one.type == "cgroup2") return Hierarchy(one.point, "");
  }
  return std::nullopt;
}

std::optional<Hierarchy> Hierarchy::legacy(const char* controller) {
  const auto mount = legacy_mount(controller);
  return mount ? std::optional(Hierarchy(*mount, controller)) : std::nullopt;
}

Cgroup Hierarchy::group(std::string_view name) const {
  name = relative_to(mount_, name).value_or(relative_to(mounted_root_, name).value_or(name));
  while (name.starts_with('/')) name.remove_prefix(1);
  while (name.ends_with('/')) name.remove_suffix(1);
  return name.empty() ? top() : top().child(name);
}

std::optional<Cgroup> Hierarchy::group_in(std::string_view listing) const {
  const auto name = listed_cgroup(listing, controller_);
  // "/.." names a group outside our cgroup namespace.
  if (!name || name->starts_with("/..")) return std::nullopt;
  return group(*name);
}

}  // namespace psched::kernel

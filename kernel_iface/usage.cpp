#include "kernel_iface/usage.h"

#include <linux/kcmp.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "kernel_iface/descriptor.h"
#include "kernel_iface/kernel_text.h"

namespace psched::kernel {
namespace {

Bytes sum_of_kib(std::string_view text, std::string_view prefix,
                 std::initializer_list<const char*> keys) {
  Bytes total = 0;
  for (const char* key : keys) total += keyed_number(text, fmt::format("{}{}:", prefix, key));
  return total * kKiB;
}

std::string meminfo() { return try_read_file("/proc/meminfo").value_or(""); }

bool is_in_memory(const char* path) {
  struct statfs system {};
  return statfs(path, &system) == 0 && system.f_type == TMPFS_MAGIC;
}

Bytes allocated_size(const struct stat& file) {
  return static_cast<Bytes>(file.st_blocks) * S_BLKSIZE;
}

constexpr std::string_view kDeleted = " (deleted)";

// `heading` is a mapping's first line in smaps: addresses, mode, offset, device, inode and path.
bool may_hold_shared_memory(std::string_view heading, const NamelessFiles& counted) {
  const std::vector<std::string_view> fields = split_blanks(heading);
  if (fields.size() < 5 ||
      (fields[1] != "rw-s" && fields[1] != "rwxs" && !heading.ends_with(kDeleted)))
    return false;
  const std::string_view device = fields[3];
  return !counted.contains(
      {makedev(leading_number<unsigned>(device, 16),
               leading_number<unsigned>(device.substr(device.find(':') + 1), 16)),
       leading_number<ino_t>(fields[4])});
}

std::string mappings_of(pid_t pid) {
  return try_read_file(fmt::format("/proc/{}/smaps", pid)).value_or("");
}

}  // namespace

HeldMemory held_memory(pid_t pid) {
  const std::string status = try_read_file(fmt::format("/proc/{}/status", pid)).value_or("");
  return {sum_of_kib(status, "", {"RssAnon", "VmSwap"}), sum_of_kib(status, "", {"RssShmem"}),
          sum_of_kib(status, "", {"VmSwap"})};
}

void add_nameless_files(pid_t pid, NamelessFiles& files) {
  const std::string folder = fmt::format("/proc/{}/fd/", pid);
  for (const std::string& name : list_directory(folder)) {
    const std::string link = folder + name;
    std::error_code gone;
    struct stat file {};
    // The link first: to look at any other file could wait for a server.
    if (std::filesystem::read_symlink(link, gone).native().ends_with(kDeleted) &&
        is_in_memory(link.c_str()) && stat(link.c_str(), &file) == 0 && file.st_nlink == 0) {
      files[{file.st_dev, file.st_ino}] = allocated_size(file);
    }
  }
}

void add_written_files(pid_t pid, WrittenFiles& files) {
  constexpr std::size_t kMostFiles = 1024;
  static const bool tmp_is_in_memory = is_in_memory("/tmp");
  const std::string folder = fmt::format("/proc/{}/fd/", pid);
  for (const std::string& name : list_directory(folder)) {
    std::error_code gone;
    const std::string path = std::filesystem::read_symlink(folder + name, gone);
    if (!path.starts_with("/dev/shm/") && !(tmp_is_in_memory && path.starts_with("/tmp/")))
      continue;
    // The link's own mode says how the file was opened.
    struct stat link {};
    if (files.size() < kMostFiles && lstat((folder + name).c_str(), &link) == 0 &&
        (link.st_mode & S_IWUSR) != 0) {
      files.insert(path);
    }
  }
}

Bytes size_of(WrittenFiles& files) {
  Bytes sum = 0;
  std::erase_if(files, [&](const std::string& path) {
    struct stat file {};
    if (lstat(path.c_str(), &file) != 0) return true;
    sum += allocated_size(file);
    return false;
  });
  return sum;
}

HeldMemory sum_mappings(std::string_view smaps, const NamelessFiles& counted) {
  HeldMemory sum;
  bool may_be_shared = false;
  Bytes share = 0;
  for (const std::string_view line : split(smaps, '\n')) {
    if (line.find(':') > line.find(' ')) may_be_shared = may_hold_shared_memory(line, counted);
    if (line.starts_with("Pss:")) {
      share = sum_of_kib(line, "", {"Pss"});
      if (may_be_shared) sum.shared += share;
    } else if (line.starts_with("Anonymous:")) {
      sum.anonymous += std::min(share, sum_of_kib(line, "", {"Anonymous"}));
    } else if (line.starts_with("SwapPss:")) {
      sum.anonymous += sum_of_kib(line, "", {"SwapPss"});
    }
  }
  return sum;
}

HeldMemory proportional_memory(pid_t pid, const NamelessFiles& counted) {
  const std::string sums = try_read_file(fmt::format("/proc/{}/smaps_rollup", pid)).value_or("");
  // Only root may walk a process that has made itself undumpable.
  if (!keyed_line(sums, "Pss:")) return held_memory(pid);
  // Linux has had these two sums since 5.3.
  if (!keyed_line(sums, "Pss_Anon:")) {
    const HeldMemory mapped = sum_mappings(mappings_of(pid), counted);
    return {mapped.anonymous, std::min(mapped.shared, held_memory(pid).shared)};
  }
  const Bytes shared = sum_of_kib(sums, "", {"Pss_Shmem"});
  return {sum_of_kib(sums, "", {"Pss_Anon", "SwapPss"}),
          shared == 0 ? 0 : std::min(shared, sum_mappings(mappings_of(pid), counted).shared)};
}

bool share_address_space(pid_t one, pid_t other) {
  return syscall(SYS_kcmp, one, other, KCMP_VM, 0, 0) == 0;
}

MachineMemory MachineMemory::read() {
  const std::string all = meminfo();
  MachineMemory machine{.total = sum_of_kib(all, "", {"MemTotal"}),
                        .free_swap = sum_of_kib(all, "", {"SwapFree"})};
  // The kernel reclaims up to its high watermark, which is half again its minimum.
  const double kernels_part =
      1.5 *
      static_cast<double>(
          leading_number(try_read_file("/proc/sys/vm/min_free_kbytes").value_or("")) * kKiB) /
      static_cast<double>(std::max(machine.total, kMiB));
  const std::string folder = "/sys/devices/system/node/";
  for (const std::string& name : list_directory(folder)) {
    const auto info =
        name.starts_with("node") ? try_read_file(folder + name + "/meminfo") : std::nullopt;
    if (!info) continue;
    const auto node = leading_number<NumaId>(name.substr(4));
    const std::string prefix = fmt::format("Node {} ", node);
    const Bytes total = sum_of_kib(*info, prefix, {"MemTotal"});
    // Much of the slab that counts as reclaimable is in use.
    const Bytes spare = sum_of_kib(*info, prefix, {"MemFree", "Active(file)", "Inactive(file)"}) +
                        sum_of_kib(*info, prefix, {"SReclaimable"}) / 2;
    const auto kernels = static_cast<Bytes>(static_cast<double>(total) * kernels_part);
    machine.in_use[node] = std::min(total, total - std::min(total, spare) + kernels);
  }
  return machine;
}

Bytes MachineMemory::total_in_use() const {
  Bytes sum = 0;
  for (const auto& [node, bytes] : in_use) sum += bytes;
  return sum;
}

Bytes memory_available() { return sum_of_kib(meminfo(), "", {"MemAvailable"}); }

Bytes memory_held() { return sum_of_kib(meminfo(), "", {"AnonPages", "Shmem"}); }

std::uint64_t page_waits() {
  const std::string counts = try_read_file("/proc/vmstat").value_or("");
  return keyed_number(counts, "pgmajfault ") + keyed_number(counts, "pgscan_direct ");
}

bool memory_is_low() { return memory_available() < sum_of_kib(meminfo(), "", {"MemTotal"}) / 16; }

std::map<Cpu, Duration> busy_time() {
  std::map<Cpu, Duration> busy;
  const std::string stat = try_read_file("/proc/stat").value_or("");
  for (const std::string_view line : split(stat, '\n')) {
    if (!line.starts_with("cpu")) break;
    const auto fields = split_blanks(line);
    if (fields.size() < 4 || fields[0] == "cpu") continue;
    // user, nice and system: interrupts and stolen time are nobody's load.
    const auto ticks =
        leading_number(fields[1]) + leading_number(fields[2]) + leading_number(fields[3]);
    busy[leading_number<Cpu>(fields[0].substr(3))] =
        Duration(ticks * 1'000'000 / sysconf(_SC_CLK_TCK));
  }
  return busy;
}

}  // namespace psched::kernel

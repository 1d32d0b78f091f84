#include "kernel_iface/usage.h"

#include <unistd.h>

#include <algorithm>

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

}  // namespace

Bytes held_memory(pid_t pid) {
  const std::string status = try_read_file(fmt::format("/proc/{}/status", pid)).value_or("");
  return sum_of_kib(status, "", {"RssAnon", "RssShmem", "VmSwap"});
}

ProportionalMemory proportional_memory(pid_t pid) {
  const std::string sums = try_read_file(fmt::format("/proc/{}/smaps_rollup", pid)).value_or("");
  return {.resident = sum_of_kib(sums, "", {"Pss"}),
          .held = sum_of_kib(sums, "", {"Pss_Anon", "Pss_Shmem", "SwapPss"})};
}

std::map<NumaId, Bytes> memory_in_use() {
  std::map<NumaId, Bytes> used;
  const std::string folder = "/sys/devices/system/node/";
  for (const std::string& name : list_directory(folder)) {
    const auto info =
        name.starts_with("node") ? try_read_file(folder + name + "/meminfo") : std::nullopt;
    if (!info) continue;
    const auto node = leading_number<NumaId>(name.substr(4));
    const std::string prefix = fmt::format("Node {} ", node);
    const Bytes total = sum_of_kib(*info, prefix, {"MemTotal"});
    const Bytes spare =
        sum_of_kib(*info, prefix, {"MemFree", "Active(file)", "Inactive(file)", "SReclaimable"});
    used[node] = total - std::min(total, spare);
  }
  return used;
}

Bytes memory_available() {
  return sum_of_kib(try_read_file("/proc/meminfo").value_or(""), "", {"MemAvailable"});
}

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

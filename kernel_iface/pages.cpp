#include "kernel_iface/pages.h"

#include <numaif.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <climits>

#include "kernel_iface/descriptor.h"
#include "kernel_iface/kernel_text.h"

namespace psched::kernel {
namespace {

constexpr Bytes kHugePage = 2 * kMiB;

// The kernel takes addresses as an array of pointers, which has the same layout.
using Addresses = std::vector<std::uintptr_t>;

void** as_pointers(Addresses& pages) { return reinterpret_cast<void**>(pages.data()); }

// A node for each page, or a negative errno for one that is absent.
std::vector<int> locate(pid_t pid, Addresses& pages) {
  std::vector<int> nodes(pages.size(), -ENOENT);
  move_pages(pid, pages.size(), as_pointers(pages), nullptr, nodes.data(), 0);
  return nodes;
}

int move_addresses(pid_t pid, Addresses& pages, NumaId to) {
  // Only CAP_SYS_NICE may move a page that another process maps too.
  static std::atomic<int> flags = MPOL_MF_MOVE_ALL;
  const std::vector<int> targets(pages.size(), static_cast<int>(to));
  std::vector<int> status(pages.size());
  const auto attempt = [&](int how) {
    return move_pages(pid, pages.size(), as_pointers(pages), targets.data(), status.data(), how);
  };
  if (pages.empty() || attempt(flags) >= 0) return 0;
  if (errno != EPERM || attempt(MPOL_MF_MOVE) < 0) return errno;
  flags = MPOL_MF_MOVE;
  return 0;
}

// A transparent huge page moves whole with its first page, and naming the other 511 would cost
// more than the copy. Returns the stretches that this has dealt with, by their first address.
Addresses move_huge_pages(pid_t pid, AddressRange range, NumaId to) {
  Addresses firsts;
  Addresses lasts;
  for (auto at = (range.begin + kHugePage - 1) / kHugePage * kHugePage; at + kHugePage <= range.end;
       at += kHugePage) {
    firsts.push_back(at);
    lasts.push_back(at + kHugePage - 1);
  }
  const std::vector<int> before = locate(pid, lasts);
  move_addresses(pid, firsts, to);
  const std::vector<int> after = locate(pid, lasts);
  Addresses moved;
  for (std::size_t at = 0; at < firsts.size(); ++at) {
    if (before[at] >= 0 && before[at] != after[at]) moved.push_back(firsts[at]);
  }
  return moved;
}

std::vector<unsigned long> node_mask(const NumaSet& nodes) {
  constexpr unsigned kMostNodes = 1024;
  std::vector<unsigned long> mask(kMostNodes / LONG_BIT);
  for (const NumaId node : nodes) mask.at(node / LONG_BIT) |= 1UL << (node % LONG_BIT);
  return mask;
}

// By first address. /proc/PID/numa_maps has neither a mapping's end nor whether it is shared.
std::map<std::uintptr_t, Mapping> outline_mappings(pid_t pid) {
  std::map<std::uintptr_t, Mapping> mappings;
  const std::string maps = try_read_file(fmt::format("/proc/{}/maps", pid)).value_or("");
  for (const std::string_view line : split(maps, '\n')) {
    const auto fields = split_blanks(line);
    if (fields.size() < 2) continue;
    const auto begin = leading_number<std::uintptr_t>(fields[0], 16);
    const auto end = leading_number<std::uintptr_t>(fields[0].substr(fields[0].find('-') + 1), 16);
    // A file that is shared only for reading, as the locale archive is, counts as cache.
    const bool in_memory =
        fields.size() > 5 && (fields[5].starts_with("/dev/shm/") || fields.back() == "(deleted)");
    const bool shared = fields[1].ends_with('s') && (fields[1].starts_with("rw") || in_memory);
    mappings[begin] = {.range = {begin, end}, .shared = shared};
  }
  return mappings;
}

void count_pages(std::string_view line, Mapping& mapping) {
  mapping.page_size = kKiB * leading_number(line.substr(line.rfind('=') + 1));
  Bytes anonymous = 0;
  Bytes all = 0;
  for (const std::string_view word : split_blanks(line)) {
    const Bytes size = mapping.page_size * leading_number(word.substr(word.find('=') + 1));
    if (word.starts_with("anon=")) anonymous = size;
    if (!word.starts_with('N')) continue;
    mapping.on_node[leading_number<NumaId>(word.substr(1))] = size;
    all += size;
  }
  mapping.resident = mapping.shared ? all : anonymous;
}

}  // namespace

Bytes Mapping::resident_on(const NumaSet& nodes) const {
  Bytes total = 0;
  for (const auto& [node, size] : on_node) total += nodes.contains(node) ? size : 0;
  return std::min(total, resident);
}

std::vector<Mapping> survey_pages(pid_t pid) {
  std::map<std::uintptr_t, Mapping> outlines = outline_mappings(pid);
  std::vector<Mapping> mappings;
  const std::string counts = try_read_file(fmt::format("/proc/{}/numa_maps", pid)).value_or("");
  for (const std::string_view line : split(counts, '\n')) {
    const auto outline = outlines.find(leading_number<std::uintptr_t>(line, 16));
    if (outline == outlines.end() || line.find(" kernelpagesize_kB=") == std::string_view::npos) {
      continue;
    }
    count_pages(line, outline->second);
    if (outline->second.resident > 0) mappings.push_back(std::move(outline->second));
  }
  return mappings;
}

int move_range(pid_t pid, AddressRange range, Bytes page_size, std::optional<NumaId> from,
               NumaId to) {
  const Addresses done = from ? Addresses() : move_huge_pages(pid, range, to);
  Addresses pages;
  for (std::uintptr_t at = range.begin; at < range.end; at += page_size) {
    if (!std::ranges::binary_search(done, at / kHugePage * kHugePage)) pages.push_back(at);
  }
  if (from) {
    const std::vector<int> nodes = locate(pid, pages);
    std::size_t next = 0;
    std::erase_if(pages, [&](std::uintptr_t) { return nodes[next++] != static_cast<int>(*from); });
  }
  return move_addresses(pid, pages, to);
}

int move_process(pid_t pid, const NumaSet& from, NumaId to) {
  const std::vector<unsigned long> sources = node_mask(from);
  const std::vector<unsigned long> target = node_mask({to});
  return migrate_pages(pid, sources.size() * LONG_BIT, sources.data(), target.data()) < 0 ? errno
                                                                                          : 0;
}

}  // namespace psched::kernel

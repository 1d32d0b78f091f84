#include "psched/launch/cpu_list.h"

#include <algorithm>

#include "config/error.h"
#include "config/spelling.h"
#include "config/text.h"
#include "config/units.h"

namespace psched::launch {
namespace {

constexpr std::size_t kMostCpus = kMaxId + 1;

// In the order in which they are written.
std::vector<Cpu> listed_cpus(std::string_view text) {
  std::vector<Cpu> cpus;
  for (const std::string_view item : split(text, ',')) {
    if (same_letters(trim(item), "x")) continue;
    const std::vector<unsigned> ids = parse_id_list(item);
    if (ids.empty()) throw Error("the CPU list '{}' has an empty item", text);
    cpus.insert(cpus.end(), ids.begin(), ids.end());
    if (cpus.size() > kMostCpus) throw Error("the list names more than {} CPUs", kMostCpus);
  }
  return cpus;
}

std::vector<CpuSet> colon_sets(std::string_view text) {
  std::vector<CpuSet> sets;
  for (const std::string_view one : split(text, ':')) {
    sets.push_back(CpuSet::of(listed_cpus(one)));
    if (sets.back().empty()) throw Error("'{}' leaves a PE without a CPU", text);
  }
  return sets;
}

}  // namespace

std::vector<CpuSet> parse_cpu_list(std::string_view text, unsigned pes, unsigned depth) {
  if (text.find(':') != std::string_view::npos) return colon_sets(text);
  const std::vector<Cpu> cpus = listed_cpus(text);
  if (cpus.empty()) return {};
  const std::size_t each = std::min<std::size_t>(depth, cpus.size());
  std::vector<CpuSet> sets;
  std::size_t taken = 0;
  do {
    CpuSet& set = sets.emplace_back();
    for (std::size_t count = 0; count < each; ++count) set.insert(cpus[taken++ % cpus.size()]);
  } while (sets.size() < pes && taken % cpus.size() != 0 && taken < kMostCpus);
  return sets;
}

std::vector<CpuSet> parse_cpu_file(std::string_view content, std::string_view name) {
  std::vector<CpuSet> sets;
  read_lines(content, name, [&](const std::vector<std::string>& words) {
    std::string list;
    for (const std::string& word : words) {
      const bool joined = list.empty() || list.ends_with(',') || word.starts_with(',');
      list += joined ? word : "," + word;
    }
    for (CpuSet& set : colon_sets(list)) sets.push_back(std::move(set));
  });
  if (sets.empty()) throw Error("{} names no CPU", name);
  return sets;
}

}  // namespace psched::launch

#include "psched/launch/options/cpu_list.h"

#include <algorithm>

#include "config/error.h"
#include "config/spelling.h"
#include "config/text.h"
#include "config/units.h"

namespace psched::launch {
namespace {

constexpr std::size_t kMostCpus = kMaxId + 1;

// Keeps the time and the memory that a list takes in step with what a machine could have.
class CpuSets {
 public:
  void add(const std::vector<Cpu>& cpus) {
    constexpr std::size_t kMostNamed = 16 * kMostCpus;
    constexpr std::size_t kMostSpanned = 2048 * kMostCpus;
    named_ += cpus.size();
    spanned_ += sets_.emplace_back(CpuSet::of(cpus)).span();
    if (sets_.size() > kMostCpus || named_ > kMostNamed || spanned_ > kMostSpanned) {
      throw Error("the list of CPUs is too long; give a shorter one, which is repeated as needed");
    }
  }
  std::size_t size() const { return sets_.size(); }
  std::vector<CpuSet> take() { return std::move(sets_); }

 private:
  std::vector<CpuSet> sets_;
  std::size_t named_ = 0;
  std::size_t spanned_ = 0;
};

// In the order in which they are written.
std::vector<Cpu> listed_cpus(std::string_view text) {
  std::vector<Cpu> cpus;
  for (const std::string_view item : split(text, ',')) {
    if (same_letters(trim(item), "x")) continue;
    const std::vector<unsigned> ids = parse_id_list(item);
    if (ids.empty()) throw Error("the CPU list '{}' has an empty item", excerpt(text));
    cpus.insert(cpus.end(), ids.begin(), ids.end());
    if (cpus.size() > kMostCpus) throw Error("the list names more than {} CPUs", kMostCpus);
  }
  return cpus;
}

void add_colon_sets(CpuSets& sets, std::string_view text) {
  for (const std::string_view one : split(text, ':')) {
    const std::vector<Cpu> cpus = listed_cpus(one);
    if (cpus.empty()) throw Error("'{}' leaves a PE without a CPU", excerpt(text));
    sets.add(cpus);
  }
}

}  // namespace

std::vector<CpuSet> parse_cpu_list(std::string_view text, unsigned pes, unsigned depth) {
  CpuSets sets;
  if (text.find(':') != std::string_view::npos) {
    add_colon_sets(sets, text);
    return sets.take();
  }
  const std::vector<Cpu> cpus = listed_cpus(text);
  if (cpus.empty()) return {};
  std::vector<Cpu> share(std::min<std::size_t>(depth, cpus.size()));
  std::size_t taken = 0;
  do {
    for (Cpu& cpu : share) cpu = cpus[taken++ % cpus.size()];
    sets.add(share);
  } while (sets.size() < pes && taken % cpus.size() != 0 && taken < kMostCpus);
  return sets.take();
}

std::vector<CpuSet> parse_cpu_file(std::string_view content, std::string_view name) {
  CpuSets sets;
  read_lines(content, name, [&](const std::vector<std::string>& words) {
    std::string list;
    for (const std::string& word : words) {
      const bool joined = list.empty() || list.ends_with(',') || word.starts_with(',');
      list += joined ? word : "," + word;
    }
    add_colon_sets(sets, list);
  });
  if (sets.size() == 0) throw Error("{} names no CPU", name);
  return sets.take();
}

}  // namespace psched::launch

#include "psched/launch/common/slurm_terms.h"

#include <algorithm>
#include <array>
#include <utility>

namespace psched::launch {

std::string in_slurm_terms(std::string_view sentence) {
  constexpr auto kTerms = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"-F exclusive", "--exclusive"},
      {"-N", "--ntasks-per-node"},
      {"-d", "--cpus-per-task"},
      {"-j", "--threads-per-core"},
      {"-m", "--mem"},
      {"-n", "--ntasks"},
      {"PE", "task"},
      {"PEs", "tasks"},
      {"an application", "a job"},
      {"application", "job"},
      {"applications", "jobs"},
      {"aprun", "srun"},
  });
  constexpr std::string_view kBetweenWords = " ,;:()";
  std::string text;
  while (!sentence.empty()) {
    const auto* term = std::ranges::find_if(kTerms, [&](const auto& each) {
      const std::size_t size = each.first.size();
      return sentence.starts_with(each.first) &&
             std::min(sentence.find_first_of(kBetweenWords, size), sentence.size()) == size;
    });
    const bool is_term = term != kTerms.end();
    const std::size_t size =
        is_term ? term->first.size()
                : std::min(sentence.find_first_of(kBetweenWords), sentence.size() - 1) + 1;
    text += is_term ? term->second : sentence.substr(0, size);
    sentence.remove_prefix(size);
  }
  return text;
}

}  // namespace psched::launch

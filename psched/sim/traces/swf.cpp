// The Standard Workload Format of the Parallel Workloads Archive: 18 numbers for each job, with -1
// for what is not known, and comments after ';'.
#include <algorithm>
#include <array>
#include <set>
#include <tuple>

#include "config/error.h"
#include "config/spelling.h"
#include "config/text.h"
#include "psched/sim/traces/formats.h"

namespace psched::sim {
namespace {

enum SwfField : unsigned char {
  kJobNumber = 0,
  kSubmitTime = 1,
  kRunTime = 3,
  kAllocatedCpus = 4,
  kUsedKbPerCpu = 6,
  kRequestedCpus = 7,
  kRequestedTime = 8,
  kRequestedKbPerCpu = 9,
  kStatus = 10,
  kUser = 11,
  kExecutable = 13,
  kSwfFields = 18,
};

// What the comments say of the machine.
class SwfHeader {
 public:
  void read(std::string_view comment) {
    counts_gpus_ |= lowered(trim(comment)).starts_with("processors are gpus");
    const auto words = split_blanks(comment);
    if (words.size() != 2 || words[1].find_first_not_of("0123456789") != std::string_view::npos)
      return;
    if (same_letters(words[0], "MaxProcs:")) cpus_ = to_width(parse_real(words[1]));
    if (same_letters(words[0], "MaxNodes:")) nodes_ = parse_real(words[1]);
    if (same_letters(words[0], "MaxMemory:")) kb_per_node_ = parse_real(words[1]);
  }

  void describe(Workload& workload) const {
    workload.machine_cpus = cpus_;
    workload.counts_gpus = counts_gpus_;
    if (cpus_ > 0)
      workload.memory_per_cpu = to_memory_per_cpu(kb_per_node_ * kKiB * nodes_ / cpus_);
  }

 private:
  unsigned cpus_ = 0;
  double nodes_ = 0;
  double kb_per_node_ = 0;
  bool counts_gpus_ = false;
};

using SwfLine = std::array<double, kSwfFields>;

SwfLine swf_fields(const std::vector<std::string_view>& words) {
  if (words.size() < kSwfFields) {
    throw Error(
        "a job in the Standard Workload Format has 18 fields, and this line has {}; mend it, or "
        "start it with ';'",
        words.size());
  }
  SwfLine field{};
  for (std::size_t at = 0; at < kSwfFields; ++at) {
    try {
      field.at(at) = parse_real(words[at]);
    } catch (const Error& error) {
      throw Error("field {}: {}", at + 1, error.what());
    }
  }
  return field;
}

// Tells a line about a job that an earlier line has described.
class SwfRepeats {
 public:
  bool seen(const SwfLine& field) {
    const double job = field[kJobNumber];
    // A job that was swapped out has a line for the whole, and then one for each part.
    const bool is_part = field[kStatus] >= 2 && field[kStatus] <= 4;
    if (std::exchange(last_job_, job) == job && is_part) return true;
    return job >= 0 && !jobs_.emplace(job, field[kSubmitTime], field[kRunTime]).second;
  }

 private:
  std::optional<double> last_job_;
  std::set<std::tuple<double, double, double>> jobs_;
};

void add_swf_job(const SwfLine& field, Workload& workload) {
  if (field[kSubmitTime] < 0) {
    ++workload.skipped["no submit time"];
    return;
  }
  Job job{.id = fmt::format("{:.0f}", field[kJobNumber]),
          .user = fmt::format("{:.0f}", field[kUser]),
          .submitted = from_seconds(field[kSubmitTime]),
          .run = from_seconds(field[kRunTime]),
          .cpus = to_width(field[field[kRequestedCpus] > 0 ? kRequestedCpus : kAllocatedCpus])};
  if (field[kRequestedTime] > 0) job.estimate = from_seconds(field[kRequestedTime]);
  job.memory_per_cpu =
      to_memory_per_cpu(std::max(field[kRequestedKbPerCpu], field[kUsedKbPerCpu]) * kKiB);
  if (field[kExecutable] >= 0) job.program = fmt::format("{:.0f}", field[kExecutable]);
  workload.add(std::move(job));
}

}  // namespace

bool is_swf_job(std::string_view line) {
  const auto words = split_blanks(line.substr(0, line.find_first_of(";#")));
  const auto numbers = std::ranges::count_if(words, [](std::string_view word) {
    return word.find_first_not_of("0123456789.-") == std::string_view::npos &&
           word.find_first_not_of(".-") != std::string_view::npos;
  });
  return numbers >= 3 && 2 * numbers > std::ssize(words);
}

Workload parse_swf(std::string_view text, const std::string& name) {
  Workload workload;
  SwfHeader header;
  SwfRepeats repeats;
  std::set<std::string_view> titles;  // Files that were joined have them again.
  bool begun = false;
  each_line(text, name, [&](std::string_view line) {
    const std::size_t comment = line.find_first_of(";#");
    if (comment != std::string_view::npos) header.read(line.substr(comment + 1));
    begun = begun || is_swf_job(line);
    if (!begun) titles.insert(line);
    const auto words = split_blanks(line.substr(0, comment));
    if (words.empty() || titles.contains(line)) return true;
    if (const SwfLine field = swf_fields(words); repeats.seen(field)) {
      ++workload.skipped["listed again"];
    } else {
      add_swf_job(field, workload);
    }
    return true;
  });
  header.describe(workload);
  return workload;
}

}  // namespace psched::sim

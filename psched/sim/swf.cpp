// The Standard Workload Format of the Parallel Workloads Archive: 18 numbers for each job, with -1
// for what is not known, and comments after ';'.
#include <array>

#include "config/error.h"
#include "config/spelling.h"
#include "config/text.h"
#include "psched/sim/formats.h"

namespace psched::sim {
namespace {

enum SwfField : unsigned char {
  kJobNumber = 0,
  kSubmitTime = 1,
  kRunTime = 3,
  kAllocatedCpus = 4,
  kRequestedCpus = 7,
  kRequestedTime = 8,
  kUser = 11,
  kSwfFields = 18,
};

void read_swf_comment(std::string_view comment, Workload& workload) {
  const auto words = split_blanks(comment);
  if (words.size() != 2 || !same_letters(words[0], "MaxProcs:")) return;
  if (words[1].find_first_not_of("0123456789") == std::string_view::npos) {
    workload.machine_cpus = to_width(parse_real(words[1]));
  }
}

void read_swf_job(const std::vector<std::string_view>& words, Workload& workload) {
  if (words.size() < kSwfFields) {
    throw Error(
        "a job in the Standard Workload Format has 18 fields, and this line has {}; mend it, or "
        "start it with ';'",
        words.size());
  }
  std::array<double, kSwfFields> field{};
  for (std::size_t at = 0; at < kSwfFields; ++at) {
    try {
      field.at(at) = parse_real(words[at]);
    } catch (const Error& error) {
      throw Error("field {}: {}", at + 1, error.what());
    }
  }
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
  workload.add(std::move(job));
}

}  // namespace

Workload parse_swf(std::string_view text, const std::string& name) {
  Workload workload;
  each_line(text, name, [&](std::string_view line) {
    const std::size_t comment = line.find_first_of(";#");
    if (comment != std::string_view::npos) read_swf_comment(line.substr(comment + 1), workload);
    if (const auto words = split_blanks(line.substr(0, comment)); !words.empty()) {
      read_swf_job(words, workload);
    }
    return true;
  });
  return workload;
}

}  // namespace psched::sim

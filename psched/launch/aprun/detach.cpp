#include "psched/launch/aprun/detach.h"

#include "config/calendar.h"
#include "config/error.h"
#include "kernel_iface/clock.h"
#include "psched/launch/aprun/job_input.h"
#include "psched/launch/aprun/submit.h"
#include "psched/protocol/task_names.h"

namespace psched::launch {
namespace {

// Blames the option for an Error.
void read_value(std::string_view option, const std::function<void()>& read) try {
  read();
} catch (const Error& error) {
  throw UsageError("{}: {}", option, error.what());
}

// A comma in brackets, as in 7_[1,5], separates no ids.
std::vector<protocol::TaskRef> parse_task_refs(std::string_view list) {
  std::vector<protocol::TaskRef> refs;
  std::size_t start = 0;
  bool in_brackets = false;
  for (std::size_t at = 0; at <= list.size(); ++at) {
    if (at == list.size() || (list[at] == ',' && !in_brackets)) {
      refs.push_back(protocol::parse_task_ref(list.substr(start, at - start)));
      start = at + 1;
    } else if (list[at] == '[' || list[at] == ']') {
      in_brackets = list[at] == '[';
    }
  }
  return refs;
}

}  // namespace

protocol::JobOptions job_options(const JobWords& job, WallTime now) {
  protocol::JobOptions options{
      .name = job.name, .array = job.array, .held = job.hold, .retries = job.retries};
  if (!job.array.empty()) read_value("--array", [&] { protocol::parse_array(job.array); });
  if (!job.begin.empty()) {
    read_value("--begin", [&] { options.begin = parse_time(job.begin, now, Tense::future); });
  }
  const auto depend = [&](const char* option, protocol::After after, const auto& lists) {
    for (const std::string& list : lists) {
      read_value(option, [&] {
        for (auto& ref : parse_task_refs(list))
          options.dependencies.push_back({after, std::move(ref)});
      });
    }
  };
  depend("--after", protocol::After::success, job.after_success);
  depend("--after-any", protocol::After::end, job.after_end);
  depend("--after-failure", protocol::After::failure, job.after_failure);
  return options;
}

protocol::JobSpec job_spec(const JobWords& job, const std::vector<std::string>& words) {
  read_value("--output", [&] { protocol::expand_pattern(job.output, {}); });
  read_value("--error", [&] { protocol::expand_pattern(job.error, {}); });
  protocol::JobSpec spec = spec_from_here();
  spec.words = words;
  spec.output = job.output;
  if (spec.output.empty()) spec.output = job.array.empty() ? "psched-%j.out" : "psched-%j_%a.out";
  if (job.error != spec.output) spec.error = job.error;
  return spec;
}

Apid detach(const JobWords& job, const std::vector<std::string>& words) {
  protocol::JobOptions options = job_options(job, kernel::wall_now());
  protocol::JobSpec spec = job_spec(job, words);
  take_input(spec, InputWanted::any);
  return submit(std::move(spec), std::move(options));
}

}  // namespace psched::launch

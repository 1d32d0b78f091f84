#include "psched/commands/apwait/job_watch.h"

#include <fmt/ranges.h>

#include "config/text.h"
#include "kernel_iface/clock.h"
#include "psched/commands/common/job_tables.h"
#include "psched/commands/common/times.h"

namespace psched::commands {

std::optional<protocol::JobStatus> JobWatch::look(const std::string& indices) try {
  Jobs jobs = list_({.ids = {id_}, .ended = true, .named = {{id_, indices}}});
  if (jobs.empty()) throw Error("the daemon no longer has job {}", id_);
  down_since_.reset();
  if (is_shown() && !jobs.front().options.array.empty()) draw(jobs.front());
  return std::move(jobs.front());
} catch (const client::DaemonDown&) {
  down_since_ = down_since_.value_or(kernel::now());
  if (kernel::now() - *down_since_ > std::chrono::minutes(1)) throw;
  return std::nullopt;
}

void JobWatch::draw(const protocol::JobStatus& job) {
  constexpr std::size_t kWidth = 16;
  const Time now = kernel::now();
  const unsigned all = count_tasks(job);
  const unsigned ended = count_ended(job);
  if (!pace_from_ && ended > 0) pace_from_.emplace(now, ended);
  if (now < next_drawing_) return;
  next_drawing_ = now + std::chrono::milliseconds(100);
  std::string text =
      fmt::format("[{:.<{}}] {}", std::string(kWidth * ended / all, '#'), kWidth, progress_of(job));
  if (job.state == protocol::TaskState::waiting) {
    text += "; " + printable(job.reason);
  } else if (pace_from_ && ended > pace_from_->second) {
    const Duration left = (now - pace_from_->first) / (ended - pace_from_->second) * (all - ended);
    text += fmt::format("; ends in {}, at {}", short_duration(left),
                        local_time(kernel::wall_now() + left, "%H:%M"));
  }
  line_.show(text);
}

std::string last_line(const protocol::JobStatus& job,
                      const std::function<std::string(protocol::TaskIndex)>& label) {
  using protocol::TaskState;
  constexpr unsigned kFailuresNamed = 3;
  const bool has_succeeded = job.state == TaskState::completed;
  std::string text =
      fmt::format("job {} {}", job.id,
                  has_succeeded ? "completed" : describe_end(job.state, job.status, job.ending));
  if (job.options.array.empty()) return text;
  std::vector<std::string> counts;
  for (const auto& [state, count] : job.counts)
    counts.push_back(fmt::format("{} {}", count, in_words(state)));
  text += fmt::format("; {}", fmt::join(counts, ", "));
  if (has_succeeded) return text;
  std::vector<std::string> names;
  for (const protocol::TaskStatus& task :
       tasks_of({job.id}, daemons_jobs(Asking::starting), protocol::TaskDetail::unsuccessful,
                kFailuresNamed + 1)) {
    names.push_back(names.size() == kFailuresNamed ? "..."
                                                   : fmt::format("{}_{}{}", job.id, task.index,
                                                                 label ? label(task.index) : ""));
  }
  return fmt::format("{}: {}", text, fmt::join(names, ", "));
}

}  // namespace psched::commands

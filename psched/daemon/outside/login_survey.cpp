#include "psched/daemon/outside/login_survey.h"

#include <algorithm>
#include <utility>

#include "kernel_iface/clock.h"
#include "kernel_iface/kernel_text.h"
#include "kernel_iface/logins.h"
#include "kernel_iface/outside_freezer.h"
#include "psched/daemon/monitor/activity_estimator.h"

namespace psched::daemon {
namespace {

// For what is dear to read, and seldom changes.
constexpr Duration kKeptFor = std::chrono::seconds(5);

Duration time_used_in(const kernel::Cgroup& group) {
  return Duration(kernel::keyed_number(group.read("cpu.stat"), "usage_usec "));
}

}  // namespace

// Root must be able to rescue the machine.
std::vector<ProcessSample*> LoginSurvey::at_work(ProcessScan& scan) {
  std::unordered_map<pid_t, Duration> before = std::exchange(cpu_times_, {});
  const bool is_first = before.empty();
  std::vector<ProcessSample*> found;
  for (ProcessSample& sample : scan.processes) {
    const kernel::ProcessStat& stat = sample.stat;
    cpu_times_[stat.id.pid] = stat.cpu_time;
    const bool works = stat.state == 'R' || (!is_first && stat.cpu_time != before[stat.id.pid]);
    if (works && sample.uid != 0) found.push_back(&sample);
  }
  return found;
}

std::optional<LoginProcess> LoginSurvey::locate(pid_t pid, const kernel::Cgroup& scope) {
  std::optional<kernel::Cgroup> group = hierarchy_.group_of(pid);
  if (!group || !scope.encloses(*group)) return std::nullopt;
  LoginProcess login;
  if (group->name().starts_with(prefix_)) {
    login.apid = kernel::found_in(*group, prefix_);
    our_groups_.insert(group->path());
    group = group->parent();
  }
  login.session = group->path();
  return kernel::is_login_group(*group) ? std::optional(login) : std::nullopt;
}

void LoginSurvey::annotate(ProcessScan& scan, const std::string& scope) {
  const Duration elapsed = scan.taken - std::exchange(scanned_, scan.taken);
  std::unordered_map<pid_t, Followed> before = std::exchange(followed_, {});
  std::erase_if(our_groups_, [](const auto& path) { return !kernel::Cgroup(path).exists(); });
  std::map<pid_t, std::shared_ptr<LoginProcess>> logins;
  std::set<pid_t> tracers;
  for (ProcessSample* sample : at_work(scan)) {
    const kernel::ProcessId id = sample->stat.id;
    const std::optional<LoginProcess> located = locate(id.pid, hierarchy_.group(scope));
    if (!located) continue;
    LoginProcess& login = *(logins[id.pid] = std::make_shared<LoginProcess>(*located));
    sample->login = logins[id.pid];

    Followed& process = followed_[id.pid] = std::move(before[id.pid]);
    if (process.id != id) process = {id};
    if (scan.taken - process.files_read > kKeptFor) {
      process.must_run = kernel::is_in_container(id.pid) || kernel::serves_terminal_or_gpu(id.pid);
      process.files_read = scan.taken;
    }
    const std::string status =
        kernel::try_read_file(fmt::format("/proc/{}/status", id.pid)).value_or("");
    const auto tracer = static_cast<pid_t>(kernel::keyed_number(status, "TracerPid:"));
    tracers.insert(tracer);
    login.is_spared = process.must_run || tracer != 0;
    const bool shares = kernel::keyed_number(status, "RssShmem:") > 0;
    if (login.is_spared || (!shares && sample->stat.threads < 2 && !login.apid)) continue;
    scan.has_newcomers |= process.threads.empty() && sample->stat.state == 'R';
    read_threads(process, elapsed, login);
    if (shares && !login.threads.empty()) read_shared_memory(process, scan.taken, login);
  }
  for (const auto& [pid, login] : logins) login->is_spared |= tracers.contains(pid);
}

void LoginSurvey::read_threads(Followed& process, Duration elapsed, LoginProcess& into) {
  constexpr double kIdle = 0.02;
  const auto before = std::exchange(process.threads, {});
  into.masks = kernel::masks_of(process.id.pid);
  for (const auto& [thread, cpus] : into.masks) {
    const auto now = kernel::thread_counters(process.id.pid, thread);
    if (!now) continue;
    process.threads[thread] = *now;
    if (before.empty()) continue;
    const auto then = before.contains(thread) ? before.at(thread) : kernel::ThreadCounters{};
    const Duration ran = now->ran - then.ran;
    const double waiting = to_seconds(now->queued - then.queued) / to_seconds(elapsed);
    const double demand = waiting + to_seconds(ran) / to_seconds(elapsed);
    const auto stat = demand < kIdle ? std::nullopt : kernel::stat_process(thread);
    if (!stat) continue;
    const Duration stretch = ran / static_cast<std::int64_t>(now->blocks - then.blocks + 1);
    into.threads.push_back({thread, stat->last_cpu, std::min(demand, 1.0), std::min(waiting, 1.0),
                            stretch >= ActivityEstimator::kShortestSpin});
  }
}

// Ranks map more while they start, which matters little once they have their application.
void LoginSurvey::read_shared_memory(Followed& process, Time now, LoginProcess& into) {
  if (!into.apid || now - process.shared_memory_read > kKeptFor) {
    process.shared_memory = kernel::shared_memory_of(process.id.pid);
    process.shared_memory_read = now;
  }
  into.shared_memory = process.shared_memory;
}

bool LoginSurvey::load_has_risen(const std::string& scope) {
  constexpr double kLeastRise = 0.25;
  constexpr double kKeptOfPeak = 0.9;
  Duration used = time_used_in(hierarchy_.group(scope));
  for (const std::string& path : our_groups_) used -= time_used_in(kernel::Cgroup(path));
  const Time now = kernel::now();
  const double load = to_seconds(used - std::exchange(used_, used)) /
                      to_seconds(now - std::exchange(watched_, now));
  // A group that has gone gives all its time back at once.
  const double believed = std::min(load, usual_load_ + 1);
  return load >
         std::exchange(usual_load_, std::max(believed, usual_load_ * kKeptOfPeak)) + kLeastRise;
}

}  // namespace psched::daemon

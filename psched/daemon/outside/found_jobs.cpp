#include "psched/daemon/outside/found_jobs.h"

#include <algorithm>
#include <utility>

#include "config/spelling.h"
#include "config/text.h"
#include "psched/daemon/runtime/log.h"

namespace psched::daemon {
namespace {

// A command of a moment is not worth an application, unless it is short of CPUs.
constexpr Duration kShortestFoundJob = std::chrono::seconds(2);
constexpr Duration kLongestIdleness = std::chrono::seconds(2);
constexpr Duration kSignalPeriod = std::chrono::milliseconds(100);

gang::Request request_for(const gang::Places& places) {
  gang::Request request;
  for (const gang::Place& place : places) {
    const auto depth = static_cast<unsigned>(place.cpus.size());
    if (request.parts.empty() || request.parts.back().depth != depth)
      request.parts.push_back({.pes = 0, .depth = depth});
    ++request.parts.back().pes;
  }
  return request;
}

bool is_unbound(const kernel::Masks& masks, const gang::Posting& posting,
                const Hardware& hardware) {
  return masks.exceptions.empty() && std::ranges::all_of(hardware.cpus, [&](const auto& cpu) {
           return masks.all.contains(cpu.id) ||
                  (posting.confined && !posting.confined->contains(cpu.id));
         });
}

}  // namespace

FoundJobs::FoundJobs(Dependencies dependencies) : deps_(dependencies), next_signals_(deps_.loop) {
  deps_.apps.on_removal([this](Apid apid) {
    const auto gone = found_.extract(apid);
    if (!gone) return;
    for (const kernel::ProcessId root : gone.mapped().roots) roots_.erase(root.pid);
    if (!gone.mapped().may_return) given_up_.push_back(gone.mapped().roots.front());
  });
}

void FoundJobs::review(const std::vector<BusyProcess>& busy, const std::vector<ParallelJob>& jobs) {
  std::erase_if(given_up_, [this](kernel::ProcessId id) {
    return deps_.kernel.stat(id.pid).value_or(kernel::ProcessStat{}).id != id;
  });
  std::map<Apid, const char*> leaving;
  for (auto& [apid, found] : found_) {
    if (is_idle(*deps_.apps.find(apid), found)) leaving[apid] = "it was idle";
  }
  for (const BusyProcess& process : busy) {
    const auto& login = process.sample.login;
    if (login && login->apid && login->is_spared)
      leaving[*login->apid] = "it had come to use a debugger, a terminal, a container or a GPU";
  }
  const std::map<pid_t, Time> before = std::exchange(first_seen_, {});
  for (const ParallelJob& job : jobs) {
    const pid_t first = job.first().stat.id.pid;
    first_seen_[first] = before.contains(first) ? before.at(first) : deps_.loop.now();
    for (const ParallelJob::Process& process : job.processes) {
      const std::optional<Apid>& apid = process.sample->login->apid;
      if (apid && has_outgrown(job, *apid)) leaving[*apid] = "it had grown wider";
    }
    consider(job, first_seen_[first]);
  }
  for (const auto& [apid, why] : leaving) {
    if (found_.contains(apid) && !deps_.apps.find(apid)->suspended()) let_go(apid, why);
  }
}

void FoundJobs::let_all_go() {
  for (const auto& [apid, found] : std::map(found_))
    let_go(apid, "/Outside/Control was turned off");
}

// One that is arriving or moving is left for the next review, or its masks could change after they
// have been put back.
void FoundJobs::let_go(Apid apid, const std::string& why) {
  const Application* app = deps_.apps.find_sliced(apid);
  if (app == nullptr || app->move) return;
  found_.at(apid).may_return = true;
  deps_.lifecycle.fail(apid, why);
}

bool FoundJobs::is_idle(const Application& app, Found& found) const {
  if (!app.gang) return false;
  const Duration thawed = app.gang->clocks(deps_.loop.now()).thawed;
  const Duration cpu_time = deps_.usage.of(app.apid()).cpu_time;
  if (cpu_time - found.cpu_time > kLongestIdleness / 20) {
    found.worked_at = thawed;
    found.cpu_time = cpu_time;
  }
  return thawed - found.worked_at >= kLongestIdleness;
}

// It is then found again as a whole.
bool FoundJobs::has_outgrown(const ParallelJob& job, Apid apid) const {
  const auto found = found_.find(apid);
  if (found == found_.end()) return false;
  const AppRecord& record = deps_.apps.find(apid)->record;
  const auto is_stranger = [&](const ParallelJob::Process& process) {
    return process.sample->login->apid != apid && !has(process.sample->stat.id);
  };
  const auto is_in_another = [&](const ParallelJob::Process& process) {
    return process.sample->login->apid.value_or(apid) != apid;
  };
  return std::ranges::any_of(job.processes, is_stranger) ||
         std::ranges::any_of(job.processes, is_in_another) ||
         (job.busy_threads > found->second.busy_threads &&
          record.team.found.value().all.size() > record.posting.request.width());
}

void FoundJobs::consider(const ParallelJob& job, Time first_seen) {
  const auto is_out_of_question = [this](const ParallelJob::Process& process) {
    const ProcessSample& sample = *process.sample;
    return sample.login->apid || has(sample.stat.id) ||
           std::ranges::count(given_up_, sample.stat.id) > 0;
  };
  if (std::ranges::any_of(job.processes, is_out_of_question) ||
      (!job.is_crowded() && deps_.loop.now() - first_seen < kShortestFoundJob)) {
    return;
  }
  std::optional<gang::Places> places = places_of(job, deps_.setup.hardware);
  if (!places) return;
  for (const ParallelJob::Process& process : job.processes)
    roots_.insert(process.sample->stat.id.pid);
  deps_.accounts.look_up(job.first().uid, [this, record = draft(job, std::move(*places)),
                                           busy = job.busy_threads] { take(record, busy); });
}

// Until it has an apid, the path of its group is that of its login's.
AppRecord FoundJobs::draft(const ParallelJob& job, gang::Places places) const {
  const ProcessSample& first = job.first();
  AppRecord record{.boot = deps_.kernel.boot_id(),
                   .posting = {.request = request_for(places),
                               .uid = first.uid,
                               .confined = deps_.kernel.cpuset_of(first.stat.id.pid),
                               .posted = deps_.loop.now(),
                               .program = printable(first.stat.name),
                               .found = true},
                   .session = first.stat.session,
                   .posted = deps_.loop.wall_now(),
                   .team = {.kind = BackendKind::cgroup2,
                            .shepherd = false,
                            .freezer = first.login->session,
                            .found = job.masks()},
                   .places = std::move(places),
                   .needs_rebind = true,
                   .started = deps_.loop.now()};
  record.programs.resize(record.posting.request.parts.size(), record.posting.program);
  record.floats = is_unbound(record.team.found.value(), record.posting, deps_.setup.hardware);
  for (const ParallelJob::Process& process : job.processes) {
    const kernel::ProcessId id = process.sample->stat.id;
    record.team.roots.push_back(id);
    if (record.pids.size() < record.places.size()) record.pids.push_back(id.pid);
    const kernel::ThreadMasks& masks = process.sample->login->masks;
    record.pins_itself |= std::ranges::any_of(
        masks, [&](const auto& thread) { return thread.second != masks.begin()->second; });
  }
  return record;
}

void FoundJobs::take(AppRecord record, unsigned busy_threads) {
  const std::vector<kernel::ProcessId> roots = record.team.roots;
  try {
    const Apid apid = record.posting.apid = deps_.storage.next_apid();
    deps_.storage.count_used(apid);
    record.posting.user = deps_.accounts.name_of(record.posting.uid);
    record.posting.groups = deps_.accounts.groups_of(record.posting.uid);
    record.team.freezer = deps_.port.plan_group(record.team.freezer, apid);
    check_record(record);
    Application& app = deps_.lifecycle.take_found(std::move(record));
    found_[apid] = {roots, busy_threads};
    log::info("application {} is {} of {}, found on CPUs {}", apid, app.command(),
              app.record.posting.user, format_ids(gang::cpus_of(app.record.places)));
    deps_.lifecycle.feed(apid, Event::found_placed);
    if (!next_signals_.pending()) pass_on_signals();
  } catch (const std::exception& error) {
    log::info("the job of process {} stays outside psched: {}", roots.front().pid, error.what());
    for (const kernel::ProcessId root : roots) roots_.erase(root.pid);
    given_up_.push_back(roots.front());
  }
}

// No aprun tells of Ctrl-C or Ctrl-Z, and a frozen process cannot obey them. Launchers pass them on
// to every rank, so one will do.
void FoundJobs::pass_on_signals() {
  if (!found_.empty()) next_signals_.after(kSignalPeriod, [this] { pass_on_signals(); });
  for (const auto& [apid, found] : found_) {
    const Application* app = deps_.apps.find_sliced(apid);
    if (app == nullptr || app->gang->running() ||
        !deps_.port.pending_signal(found.roots.front().pid)) {
      continue;
    }
    if (!app->suspended() || deps_.suspensions.grant_signal_grace(*app, false))
      deps_.slices.request_for_signal(*app, /*fatal=*/true, app->uid(), false);
  }
}

}  // namespace psched::daemon

#include "psched/daemon/outside/outside_work.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "config/text.h"
#include "psched/daemon/runtime/log.h"

namespace psched::daemon {
namespace {

// As loads, in CPUs.
constexpr double kWorthLooking = 0.1;
constexpr double kHeavyProcess = 0.1;
constexpr double kHeavyUser = 0.25;
constexpr double kWorthNaming = 0.02;

constexpr std::size_t kMostNamed = 20;
constexpr Duration kScanPeriod = std::chrono::milliseconds(500);
// For new work, since every moment is lost in which two jobs spin against each other.
constexpr Duration kShortScanPeriod = std::chrono::milliseconds(100);
constexpr Duration kMostRestInHand = std::chrono::seconds(3);
// Loads over a longer time than this say little of the present.
constexpr Duration kStaleScan = std::chrono::seconds(6);
constexpr int kRestPerScan = 50;
constexpr int kRestPerVainScan = 500;

CpuSet cpus_in(const Hardware& hardware) {
  CpuSet cpus;
  for (const Hardware::Processor& cpu : hardware.cpus) cpus.insert(cpu.id);
  return cpus;
}

// Anybody must be able to type at their shell.
bool is_spared(const ProcessSample& sample) {
  return !sample.login || sample.login->is_spared ||
         (sample.stat.has_terminal() && sample.stat.session == sample.stat.id.pid);
}

bool is_found(const BusyProcess& process) {
  return process.sample.login && process.sample.login->apid;
}

// Taking turns lowers a load, so one that does is let go only when it has used nothing.
bool is_heavy(const BusyProcess& process) {
  return process.sample.controlled || process.never_idle || process.load >= kHeavyProcess;
}

}  // namespace

OutsideWork::OutsideWork(Dependencies dependencies)
    : deps_(dependencies), tally_(cpus_in(deps_.setup.hardware)), next_scan_(deps_.loop) {
  deps_.accounts.on_ended([this](UserId uid, Duration used) { tally_.note_ended(uid, used); });
}

void OutsideWork::look(double outside_load) {
  check_control();
  if (!heaviest_.empty() || outside_load >= kWorthLooking) scan_after(period_);
}

std::string OutsideWork::configure() {
  check_control();
  return problem_;
}

void OutsideWork::check_control() {
  const Settings& settings = deps_.settings;
  const std::string obstacle =
      settings.outside_control ? deps_.port.obstacle(settings.outside_cgroup) : "";
  const std::string problem = obstacle.empty() ? "" : "/Outside/Control has no effect: " + obstacle;
  if (std::exchange(problem_, problem) != problem) {
    if (!problem.empty()) log::warning("{}", problem);
    deps_.changes.note();
  }
  const auto scope = controls() ? std::optional(settings.outside_cgroup) : std::nullopt;
  if (std::exchange(watched_, scope) != scope) {
    deps_.port.watch(scope, [this] {
      has_risen_ = true;
      scan_after(kShortScanPeriod);
    });
    scan_after(kShortScanPeriod);
  }
  if (controls()) return;
  deps_.found.let_all_go();
  if (!gang_) return;
  control({});
  deps_.changes.note();
}

// After the last one, unless another is due sooner.
void OutsideWork::scan_after(Duration period) {
  const Time when = std::max(last_scan_ + period, rested_);
  if (deps_.setup.hardware.described || scanning_ || when >= scan_due_) return;
  scan_due_ = when;
  next_scan_.at(when, [this] { scan(); });
}

void OutsideWork::scan() {
  scan_due_ = Time::max();
  scanning_ = true;
  // An application may start or end while the scan is under way.
  std::set<pid_t> ours{getpid()};
  add_own_processes(ours);
  deps_.port.scan(deps_.settings.outside_cgroup, [this, ours](const ProcessScan& found) mutable {
    scanning_ = false;
    add_own_processes(ours);
    take(found, ours);
  });
}

void OutsideWork::add_own_processes(std::set<pid_t>& pids) const {
  for (const auto& [apid, app] : deps_.apps.all()) {
    if (app.record.posting.found) continue;
    if (app.record.aprun) pids.insert(app.record.aprun->pid);
    for (const kernel::ProcessId root : app.record.team.roots) pids.insert(root.pid);
  }
}

void OutsideWork::take(const ProcessScan& found, const std::set<pid_t>& ours) {
  std::vector<BusyProcess> busy = tally_.add(found, ours);
  std::map<UserId, Duration> used;
  for (const BusyProcess& process : busy) {
    if (!is_found(process)) used[process.sample.uid] += process.used;
  }
  for (const auto& [uid, cpu_time] : used) deps_.accounts.count_outside(uid, cpu_time);

  const bool had_any = !heaviest_.empty() || gang_;
  std::ranges::sort(busy, std::greater(), &BusyProcess::load);
  name_heaviest(busy);
  const std::vector<ParallelJob> jobs = parallel_jobs_in(busy);
  const auto name_of_user = [this](UserId uid) { return deps_.accounts.name_of(uid); };
  rivals_ = controls() ? "" : describe_rivals(jobs, name_of_user);
  if (controls()) deps_.found.review(busy, jobs);
  if (controls()) control(busy);
  if (had_any || !heaviest_.empty()) deps_.changes.note();

  const Duration rest = found.cost * kRestPerScan;
  const bool is_stale =
      found.taken - std::exchange(last_scan_, found.taken) > kStaleScan + period_ + rest;
  rested_ = std::max(rested_, found.taken - kMostRestInHand) + rest;
  // The load may be the kernel's, or that of the scans themselves.
  const bool was_in_vain = busy.empty() || busy.front().load < kHeavyProcess;
  period_ = was_in_vain ? std::max(kScanPeriod, found.cost * kRestPerVainScan) : kScanPeriod;
  if (controls() && found.has_newcomers) scan_after(kShortScanPeriod);
  const bool has_work =
      std::exchange(has_risen_, false) || gang_ || !jobs.empty() || !deps_.found.empty();
  if (is_stale || (controls() && has_work)) scan_after(kScanPeriod);
}

void OutsideWork::name_heaviest(const std::vector<BusyProcess>& busy) {
  heaviest_.clear();
  for (const BusyProcess& process : busy) {
    if (process.load < kWorthNaming || heaviest_.size() == kMostNamed) break;
    const ProcessSample& sample = process.sample;
    heaviest_.push_back({.pid = sample.stat.id.pid,
                         .uid = sample.uid,
                         .command = printable(sample.stat.name),
                         .load = process.load,
                         .controlled = sample.controlled && controls(),
                         .apid = is_found(process) ? sample.login->apid : std::nullopt});
  }
}

void OutsideWork::control(const std::vector<BusyProcess>& busy) {
  const double thawed = deps_.scheduler.outside_turn().value_or(gang::OutsideTurn{.part = 1}).part;
  const auto is_eligible = [this](const BusyProcess& process) {
    return !is_spared(process.sample) && is_heavy(process) && !is_found(process) &&
           !deps_.found.has(process.sample.stat.id);
  };
  std::map<UserId, double> heavy;
  std::map<UserId, double> controlled;
  for (const BusyProcess& process : busy) {
    const ProcessSample& sample = process.sample;
    if (!is_eligible(process)) continue;
    const double wanted = sample.controlled ? process.load / thawed : process.load;
    heavy[sample.uid] += wanted;
    if (!sample.controlled) continue;
    controlled[sample.uid] += wanted;
    deps_.scheduler.charge_user(sample.uid, process.used);
  }
  std::vector<ProcessSample> chosen;
  for (const BusyProcess& process : busy) {
    const ProcessSample& sample = process.sample;
    // Putting it back could overtake its move into its application's group.
    const bool is_leaving = sample.controlled && deps_.found.has(sample.stat.id);
    if (is_leaving || (is_eligible(process) && heavy[sample.uid] >= kHeavyUser))
      chosen.push_back(sample);
  }
  if (chosen.empty()) controlled.clear();
  if (gang_ || !chosen.empty()) deps_.port.control(chosen);
  deps_.scheduler.report_outside_work(std::move(controlled));
  if (chosen.empty() == (gang_ != nullptr)) gang_ = gang_ ? nullptr : deps_.port.make_gang();
}

std::vector<gang::OutsideProcess> OutsideWork::heaviest() const {
  std::vector<gang::OutsideProcess> named = heaviest_;
  for (gang::OutsideProcess& process : named) {
    process.user = deps_.accounts.name_of(process.uid);
    if (process.apid && deps_.apps.find(*process.apid) == nullptr) process.apid.reset();
    process.controlled = (process.controlled && gang_) || process.apid;
  }
  return named;
}

}  // namespace psched::daemon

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
constexpr Duration kShortScanPeriod = std::chrono::milliseconds(500);
// Loads over a longer time than this say little of the present.
constexpr Duration kStaleScan = std::chrono::seconds(6);
constexpr int kRestPerScan = 50;

CpuSet cpus_in(const Hardware& hardware) {
  CpuSet cpus;
  for (const Hardware::Processor& cpu : hardware.cpus) cpus.insert(cpu.id);
  return cpus;
}

// Root must be able to rescue the machine, and anybody to type at their shell.
bool is_spared(const ProcessSample& sample) {
  return sample.uid == 0 ||
         (sample.stat.has_terminal() && sample.stat.session == sample.stat.id.pid);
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
  if (controls() || gang_ || !heaviest_.empty() || outside_load >= kWorthLooking) scan();
}

std::string OutsideWork::configure() {
  check_control();
  if (controls()) scan();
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
  if (controls() || !gang_) return;
  control({});
  deps_.changes.note();
}

void OutsideWork::scan() {
  if (deps_.setup.hardware.described || scanning_) return;
  if (deps_.loop.now() < earliest_scan_) return next_scan_.at(earliest_scan_, [this] { scan(); });
  scanning_ = true;
  // An application may start or end while the scan is under way.
  std::set<pid_t> ours{getpid()};
  add_own_processes(ours);
  deps_.port.scan([this, ours](const ProcessScan& found) mutable {
    scanning_ = false;
    add_own_processes(ours);
    take(found, ours);
  });
}

void OutsideWork::add_own_processes(std::set<pid_t>& pids) const {
  for (const auto& [apid, app] : deps_.apps.all()) {
    if (app.record.aprun) pids.insert(app.record.aprun->pid);
    for (const kernel::ProcessId root : app.record.team.roots) pids.insert(root.pid);
  }
}

void OutsideWork::take(const ProcessScan& found, const std::set<pid_t>& ours) {
  std::vector<BusyProcess> busy = tally_.add(found, ours);
  std::map<UserId, Duration> used;
  for (const BusyProcess& process : busy) used[process.sample.uid] += process.used;
  for (const auto& [uid, cpu_time] : used) deps_.accounts.count_outside(uid, cpu_time);

  const bool had_any = !heaviest_.empty() || gang_;
  std::ranges::sort(busy, std::greater(), &BusyProcess::load);
  heaviest_.clear();
  for (const BusyProcess& process : busy) {
    if (process.load < kWorthNaming || heaviest_.size() == kMostNamed) break;
    heaviest_.push_back({.pid = process.sample.stat.id.pid,
                         .uid = process.sample.uid,
                         .command = printable(process.sample.stat.name),
                         .load = process.load,
                         .controlled = process.sample.controlled && controls()});
  }
  if (controls()) control(busy);
  if (had_any || !heaviest_.empty()) deps_.changes.note();

  const std::optional<Time> before = std::exchange(last_scan_, found.taken);
  const Duration rest = found.cost * kRestPerScan;
  earliest_scan_ = found.taken + std::max(rest, kShortScanPeriod);
  if (controls() || !before || found.taken - *before > kStaleScan + rest) scan();
}

void OutsideWork::control(const std::vector<BusyProcess>& busy) {
  const double thawed = deps_.scheduler.outside_turn().value_or(gang::OutsideTurn{.part = 1}).part;
  std::map<UserId, double> heavy;
  std::map<UserId, double> controlled;
  for (const BusyProcess& process : busy) {
    const ProcessSample& sample = process.sample;
    if (is_spared(sample) || !is_heavy(process)) continue;
    const double wanted = sample.controlled ? process.load / thawed : process.load;
    heavy[sample.uid] += wanted;
    if (!sample.controlled) continue;
    controlled[sample.uid] += wanted;
    deps_.scheduler.charge_user(sample.uid, process.used);
  }
  std::vector<kernel::ProcessId> chosen;
  for (const BusyProcess& process : busy) {
    const ProcessSample& sample = process.sample;
    if (!is_spared(sample) && is_heavy(process) && heavy[sample.uid] >= kHeavyUser)
      chosen.push_back(sample.stat.id);
  }
  if (chosen.empty()) controlled.clear();
  if (gang_ || !chosen.empty()) deps_.port.control(chosen, deps_.settings.outside_cgroup);
  deps_.scheduler.report_outside_work(std::move(controlled));
  if (chosen.empty() == (gang_ != nullptr)) gang_ = gang_ ? nullptr : deps_.port.make_gang();
}

std::vector<gang::OutsideProcess> OutsideWork::heaviest() const {
  std::vector<gang::OutsideProcess> named = heaviest_;
  for (gang::OutsideProcess& process : named) {
    process.user = deps_.accounts.name_of(process.uid);
    process.controlled = process.controlled && gang_;
  }
  return named;
}

}  // namespace psched::daemon

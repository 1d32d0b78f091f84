#include "psched/launch/shepherd/pe_starter.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "config/error.h"
#include "kernel_iface/process.h"
#include "kernel_iface/self_process.h"
#include "psched/launch/common/submitter_limits.h"
#include "psched/launch/common/warn.h"
#include "psched/launch/shepherd/gpu_variables.h"
#include "psched/launch/shepherd/pe_environment.h"
#include "psched/protocol/process_limits.h"

namespace psched::launch {
namespace {

constexpr int kNotStarted = 127;

[[noreturn]] void give_up(int reports, const Report& why) {
  send_report(reports, why);
  _exit(kNotStarted);
}

}  // namespace

std::vector<char*> argv_of(const Segment& segment) {
  std::vector<char*> argv;
  for (const std::string& word : segment.argv) argv.push_back(const_cast<char*>(word.c_str()));
  argv.push_back(nullptr);
  return argv;
}

void exec_program(const Plan& plan, const std::string& executable, char* const* argv,
                  const protocol::ProcessLimits& limits) {
  setrlimit(RLIMIT_NOFILE, &plan.open_files);
  take_submitter_limits();
  protocol::apply_limits(limits);
  if (plan.ignores_sigchld) std::ignore = std::signal(SIGCHLD, SIG_IGN);
  pthread_sigmask(SIG_SETMASK, &plan.signal_mask, nullptr);
  // Unlike execv, this gives a script without a #! line to the shell.
  execvp(executable.c_str(), argv);
}

PeStarter::PeStarter(const Plan& plan, protocol::Start start, int reports, const LineMerger* merger)
    : plan_(plan),
      start_(std::move(start)),
      reports_(reports),
      merger_(merger),
      appnums_(plan.appnums()) {}

void PeStarter::move_to(gang::Places places) { start_.places = std::move(places); }

pid_t PeStarter::fork_pe(unsigned pe, const Wiring& wiring) const {
  const pid_t shepherd = getpid();
  const pid_t child = fork();
  if (child < 0) throw_errno("cannot start PE {}", pe);
  if (child > 0) return child;
  kernel::die_with_parent(shepherd);
  become_pe(pe, wiring);
}

void PeStarter::become_pe(unsigned pe, const Wiring& wiring) const {
  const Segment& segment = plan_.line.segments[appnums_[pe]];
  bind_to_place(pe, segment.binding);
  redirect_streams(pe);

  const gang::Place& place = start_.places[std::min<std::size_t>(pe, start_.places.size() - 1)];
  const std::size_t threads = plan_.line.request.msp ? place.cpus.size() : segment.part.depth;
  set_pe_environment(plan_, pe, segment, wiring);
  show_own_gpus(plan_, start_, pe);
  // Otherwise its affinity tells its libraries the same, and they divide the CPUs as they see fit.
  if (start_.floats || shares_cpus(pe, segment)) limit_threads(plan_, threads);
  if (!segment.directory.empty()) {
    if (chdir(segment.directory.c_str()) != 0) give_up(reports_, {Report::cannot_enter, pe, errno});
    if (const char* here = get_current_dir_name()) setenv("PWD", here, 1);
  }

  send_report(reports_, {Report::started, pe, getpid()});
  if (plan_.worker) {
    plan_.worker(plan_, start_.limits);
    _exit(0);
  }
  exec_program(plan_, plan_.executables[appnums_[pe]], argv_of(segment).data(), start_.limits);
  give_up(reports_, {Report::cannot_run, pe, errno});
}

// The apteam may have been moved since Start, and then the daemon binds the PE; so a refusal here
// is no failure.
void PeStarter::bind_to_place(unsigned pe, Binding binding) const {
  if (!start_.bind) return;
  const gang::Places& places = start_.places;
  const bool is_spare = pe >= places.size();
  CpuSet cpus;
  for (std::size_t other = 0; other < places.size(); ++other) {
    if (other == pe || is_spare || binding == Binding::none ||
        (binding == Binding::numa_node && places[other].numa == places[pe].numa)) {
      cpus |= CpuSet::of(places[other].cpus);
    }
  }
  kernel::set_affinity(0, cpus);
  // A malleable application's nodes change with its width, and the kernel would then map a PE's
  // policy onto another PE's node. Its cpuset alone confines it.
  const gang::Request& request = plan_.line.request;
  if (request.strict_memory && request.least_pes == 0 && !kernel::bind_memory(places[pe].numa)) {
    warn(fmt::format("-ss: PE {} cannot be confined to the memory of NUMA node {}: {}", pe,
                     places[pe].numa, std::generic_category().message(errno)));
  }
}

bool PeStarter::shares_cpus(unsigned pe, const Segment& segment) const {
  const gang::Places& places = start_.places;
  return plan_.line.request.least_pes > 0 || places[pe].cpus.size() > segment.part.depth ||
         (places.size() > 1 && segment.binding != Binding::own);
}

void PeStarter::redirect_streams(unsigned pe) const {
  if (!plan_.inputs.empty()) {
    dup2(plan_.inputs[pe], STDIN_FILENO);
  } else if (pe != 0) {
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  }
  if (merger_ != nullptr) merger_->redirect(pe);
}

}  // namespace psched::launch

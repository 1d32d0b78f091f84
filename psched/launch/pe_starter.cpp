#include "psched/launch/pe_starter.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "config/error.h"
#include "kernel_iface/process.h"
#include "kernel_iface/self_process.h"
#include "psched/launch/batch_job.h"
#include "psched/launch/process_limits.h"
#include "psched/launch/say.h"

namespace psched::launch {
namespace {

// Scripts use the low descriptors for redirections of their own.
constexpr int kFirstSocket = 100;
constexpr int kNotStarted = 127;

void set_variable(const std::string& name, const std::string& value) {
  setenv(name.c_str(), value.c_str(), 1);
}

void set_default(const char* name, const std::string& value) { setenv(name, value.c_str(), 0); }

// Those of an srun or an mpiexec above us would lead the PEs into another world.
void forget_outer_launcher() {
  std::vector<std::string> stale;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const bool is_setting = text.starts_with("PMIX_MCA_") || text.starts_with("PMIX_INSTALL_");
    if (text.starts_with("PMI_") || text.starts_with("PSCHED_ADAPT_") ||
        (text.starts_with("PMIX_") && !is_setting)) {
      stale.emplace_back(text.substr(0, text.find('=')));
    }
  }
  for (const std::string& name : stale) unsetenv(name.c_str());
}

bool has_gpu_or_fabric() {
  const auto has_device = [](const char* kind) {
    return !kernel::list_directory(fmt::format("/sys/class/{}", kind)).empty();
  };
  return has_device("infiniband") || has_device("cxi") || has_device("kfd") ||
         access("/dev/nvidiactl", F_OK) == 0;
}

// One host needs no TCP, which would open ports.
void choose_transports(const Plan& plan) {
  set_default("UCX_TLS", "^tcp");
  set_default("OMPI_MCA_btl_vader_backing_directory", plan.scratch);
  if (plan.line.spawn) {
    set_default("OMPI_MCA_pml", "ob1");
    set_default("OMPI_MCA_btl", "self,vader,tcp");
    set_default("OMPI_MCA_btl_tcp_if_include", "lo");
    set_variable("OMPI_MCA_async_mpi_finalize", "1");
  } else if (has_gpu_or_fabric() || std::getenv("OMPI_MCA_mtl") != nullptr) {
    set_default("OMPI_MCA_btl", "^tcp,ofi,openib,uct,usnic");
  } else {
    // Trying the others would double the time that Open MPI takes to start.
    set_default("OMPI_MCA_pml", "ob1");
    set_default("OMPI_MCA_btl", "self,vader");
  }
}

void ask_for_huge_pages(HugePages wish) {
  if (wish == HugePages::no) return;
  // 1 is transparent huge pages; 2 is the kernel's reserved pool.
  const int source = wish == HugePages::required ? 2 : 1;
  const char* others = std::getenv("GLIBC_TUNABLES");
  set_variable("GLIBC_TUNABLES",
               fmt::format("glibc.malloc.hugetlb={}{}{}", source, others != nullptr ? ":" : "",
                           others != nullptr ? others : ""));
}

void take_wiring(const Wiring& wiring) {
  for (const auto& [name, value] : wiring.variables) set_variable(name, value);
  for (const auto& [name, socket] : wiring.sockets) {
    const int high = fcntl(socket.get(), F_DUPFD, kFirstSocket);
    set_variable(name, std::to_string(high >= 0 ? high : dup(socket.get())));
  }
}

[[noreturn]] void give_up(int reports, const Report& why) {
  send_report(reports, why);
  _exit(kNotStarted);
}

}  // namespace

void send_report(int pipe, const Report& report) {
  kernel::write_all(pipe, {reinterpret_cast<const char*>(&report), sizeof report});
}

void prepare_environment(const Plan& plan, Apid apid) {
  forget_outer_launcher();
  if (thread_count_is_from_pbs()) unsetenv("OMP_NUM_THREADS");
  for (const std::string& assignment : plan.line.environment) {
    const std::size_t equals = assignment.find('=');
    set_variable(assignment.substr(0, equals), assignment.substr(equals + 1));
  }
  set_variable("ALPS_APP_ID", std::to_string(number(apid)));
  // Without it, a personal daemon would be looked for under the PE's narrower confinement.
  set_default("PSCHED_DIR", plan.run_directory);

  // Open MPI takes an unknown launcher for none, and would bind its ranks anew.
  set_variable("OMPI_MCA_schizo", "ompi");
  set_variable("OMPI_MCA_hwloc_base_binding_policy", "none");
  // MPICH 5 would take the PMIx variables as meant for it, and its own client cannot use them.
  set_default("MPIR_CVAR_PMI_VERSION", "1");
  // UCX would catch SIGHUP to turn on its logging, and the program would outlive its terminal.
  set_default("UCX_DEBUG_SIGNO", "0");
  choose_transports(plan);
  // This component visits every CPU and then restores the old binding, which would undo a move.
  set_default("HWLOC_COMPONENTS", "-x86");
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
  take_place(pe, segment.binding);
  take_streams(pe);
  take_wiring(wiring);

  const gang::Place& place = start_.places[std::min<std::size_t>(pe, start_.places.size() - 1)];
  const std::size_t threads = plan_.line.request.msp ? place.cpus.size() : segment.part.depth;
  set_variable("ALPS_APP_PE", std::to_string(pe));
  set_variable("ALPS_APP_DEPTH", std::to_string(segment.part.depth));
  set_default("OMP_NUM_THREADS", std::to_string(threads));
  ask_for_huge_pages(segment.huge_pages);
  if (!segment.directory.empty()) {
    if (chdir(segment.directory.c_str()) != 0) give_up(reports_, {Report::cannot_enter, pe, errno});
    if (const char* here = get_current_dir_name()) set_variable("PWD", here);
  }

  std::vector<std::string> words = segment.argv;
  std::vector<char*> argv;
  argv.reserve(words.size() + 1);
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);

  setrlimit(RLIMIT_NOFILE, &plan_.open_files);
  impose(start_.limits);
  send_report(reports_, {Report::started, pe, getpid()});
  if (plan_.ignores_sigchld) std::ignore = std::signal(SIGCHLD, SIG_IGN);
  pthread_sigmask(SIG_SETMASK, &plan_.signal_mask, nullptr);
  // Unlike execv, this gives a script without a #! line to the shell.
  execvp(plan_.executables[appnums_[pe]].c_str(), argv.data());
  give_up(reports_, {Report::cannot_run, pe, errno});
}

// The apteam may have been moved since Start, and then the daemon binds the PE; so a refusal here
// is no failure.
void PeStarter::take_place(unsigned pe, Binding binding) const {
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
    say(fmt::format("-ss: PE {} cannot be confined to the memory of NUMA node {}: {}", pe,
                    places[pe].numa, std::generic_category().message(errno)));
  }
}

void PeStarter::take_streams(unsigned pe) const {
  if (pe != 0) dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  if (merger_ != nullptr) merger_->redirect(pe);
}

}  // namespace psched::launch

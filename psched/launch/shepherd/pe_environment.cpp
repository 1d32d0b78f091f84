#include "psched/launch/shepherd/pe_environment.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "config/text.h"
#include "kernel_iface/descriptor.h"
#include "kernel_iface/process.h"
#include "psched/launch/common/batch_job.h"
#include "psched/launch/shepherd/gpu_variables.h"

namespace psched::launch {
namespace {

// Scripts use the low descriptors for redirections of their own.
constexpr int kFirstSocket = 100;
// "NAME=value ..." for each default that we have set, so that an aprun inside can tell it from a
// value of the user's.
constexpr const char* kDefaultsVariable = "PSCHED_DEFAULTS";

void set_variable(const std::string& name, const std::string& value) {
  setenv(name.c_str(), value.c_str(), 1);
}

void set_default(const char* name, const std::string& value) {
  if (std::getenv(name) != nullptr) return;
  set_variable(name, value);
  const char* others = std::getenv(kDefaultsVariable);
  set_variable(
      kDefaultsVariable,
      fmt::format("{}{}={}", others != nullptr ? std::string(others) + " " : "", name, value));
}

// Those that still have the value that an aprun above us gave them.
std::vector<std::string> outer_defaults() {
  const char* listed = std::getenv(kDefaultsVariable);
  std::vector<std::string> names;
  for (const std::string_view entry : split_blanks(listed != nullptr ? listed : "")) {
    const std::string name(entry.substr(0, entry.find('=')));
    const char* value = std::getenv(name.c_str());
    if (value != nullptr && entry == name + "=" + value) names.push_back(name);
  }
  if (thread_count_is_from_pbs()) names.emplace_back("OMP_NUM_THREADS");
  return names;
}

// Those of an srun or an mpiexec above us would lead the PEs into another world.
void forget_outer_launcher() {
  std::vector<std::string> stale;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const bool is_setting = text.starts_with("PMIX_MCA_") || text.starts_with("PMIX_INSTALL_");
    if (text.starts_with("PMI_") || text.starts_with("PSCHED_ADAPT_") ||
        text.starts_with("ALPS_APP_") || (text.starts_with("PMIX_") && !is_setting)) {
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

// One host needs no TCP, which would open ports. System V memory could not be checkpointed.
void choose_transports(const Plan& plan) {
  set_default("UCX_TLS", "^tcp,sysv");
  // Only our own ranks have it made, and a world of one shares no memory.
  if (!plan.is_lone()) set_default("OMPI_MCA_btl_vader_backing_directory", plan.scratch);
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

// For Open MPI's own mpiexec inside a PE. It sees only that PE's CPUs, and would refuse more ranks.
void allow_more_ranks_than_cpus() {
  set_default("OMPI_MCA_rmaps_base_oversubscribe", "1");
  set_default("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe");
}

// Open MPI's own mpiexec binds each rank to a core of its cpuset. That keeps a rank's threads to
// that core, but where the cpuset is wider than the PE it would put every application on the same
// cores.
bool may_bind_own_ranks(const Plan& plan, const protocol::Start& start) {
  const auto cpus = static_cast<long>(start.places.front().cpus.size());
  return plan.is_lone() && (start.confined || cpus >= sysconf(_SC_NPROCESSORS_ONLN));
}

void steer_mpi(const Plan& plan, const protocol::Start& start) {
  // Open MPI takes an unknown launcher for none, and would bind its ranks anew.
  unsetenv("OMPI_MCA_schizo");
  set_default("OMPI_MCA_schizo", "ompi");
  set_default("OMPI_MCA_orte_externally_bound", "1");
  if (plan.is_lone()) allow_more_ranks_than_cpus();
  // Ranks that share CPUs would otherwise spin through each other's turns.
  const std::size_t cpus = gang::cpus_of(start.places).size();
  if (start.places.size() > cpus) set_default("OMPI_MCA_mpi_yield_when_idle", "1");
  // MPICH 5 would take the PMIx variables as meant for it, and its own client cannot use them.
  set_default("MPIR_CVAR_PMI_VERSION", "1");
  // UCX would catch SIGHUP to turn on its logging, and the program would outlive its terminal.
  set_default("UCX_DEBUG_SIGNO", "0");
  choose_transports(plan);
}

void ask_for_huge_pages(HugePages mode) {
  if (mode == HugePages::no) return;
  // 1 is transparent huge pages; 2 is the kernel's reserved pool.
  const int source = mode == HugePages::required ? 2 : 1;
  const char* others = std::getenv("GLIBC_TUNABLES");
  set_variable("GLIBC_TUNABLES",
               fmt::format("glibc.malloc.hugetlb={}{}{}", source, others != nullptr ? ":" : "",
                           others != nullptr ? others : ""));
}

void apply_wiring(const Wiring& wiring) {
  for (const auto& [name, value] : wiring.variables) set_variable(name, value);
  for (const auto& [name, socket] : wiring.sockets) {
    const int high = fcntl(socket.get(), F_DUPFD, kFirstSocket);
    set_variable(name, std::to_string(high >= 0 ? high : dup(socket.get())));
  }
}

}  // namespace

bool is_users_own(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' && std::ranges::count(outer_defaults(), name) == 0;
}

void prepare_environment(const Plan& plan, Apid apid, const protocol::Start& start) {
  forget_outer_launcher();
  for (const std::string& name : outer_defaults()) unsetenv(name.c_str());
  unsetenv(kDefaultsVariable);
  show_gpus(plan, start);
  for (const std::string& assignment : plan.line.environment) {
    const std::size_t equals = assignment.find('=');
    set_variable(assignment.substr(0, equals), assignment.substr(equals + 1));
  }
  const std::string id = std::to_string(number(apid));
  if (plan.line.role == Role::application) {
    set_variable("ALPS_APP_ID", id);
  } else {
    set_variable("PSCHED_APID", id);
    // An attached job learns its id only now.
    for (const char* name : {"SLURM_JOB_ID", "SLURM_JOBID"}) setenv(name, id.c_str(), 0);
  }
  // Without it, a personal daemon would be looked for under the PE's narrower confinement.
  setenv("PSCHED_DIR", plan.run_directory.c_str(), 0);

  if (plan.line.offers_mpi) steer_mpi(plan, start);
  if (!may_bind_own_ranks(plan, start)) set_default("OMPI_MCA_hwloc_base_binding_policy", "none");
  // This component visits every CPU and then restores the old binding, which would undo a move.
  set_default("HWLOC_COMPONENTS", "-x86");
}

void set_pe_environment(const Plan& plan, unsigned pe, const Segment& segment,
                        const Wiring& wiring) {
  apply_wiring(wiring);
  ask_for_huge_pages(segment.huge_pages);
  if (plan.line.role == Role::application) {
    set_variable("ALPS_APP_PE", std::to_string(pe));
    set_variable("ALPS_APP_DEPTH", std::to_string(segment.part.depth));
  } else if (std::getenv("SLURM_PROCID") != nullptr) {
    // salloc's command is no task, and has none of these.
    for (const char* name : {"SLURM_PROCID", "SLURM_LOCALID"})
      set_variable(name, std::to_string(pe));
    set_variable("SLURM_TASK_PID", std::to_string(getpid()));
  }
}

void limit_threads(const Plan& plan, std::size_t threads) {
  if (plan.line.role == Role::application) set_default("OMP_NUM_THREADS", std::to_string(threads));
}

}  // namespace psched::launch

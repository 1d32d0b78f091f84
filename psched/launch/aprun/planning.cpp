#include "psched/launch/aprun/planning.h"

#include <sys/random.h>
#include <unistd.h>
#include <cstring>

#include <algorithm>

#include "config/error.h"
#include "config/hash.h"
#include "config/spelling.h"
#include "config/text.h"
#include "kernel_iface/self_process.h"
#include "psched/launch/aprun/program_search.h"
#include "psched/launch/aprun/request.h"
#include "psched/launch/shepherd/pe_environment.h"

namespace psched::launch {
namespace {

void check_huge_pages(const CommandLine& line) {
  double needed = 0;
  for (const Segment& segment : line.segments) {
    if (segment.huge_pages != HugePages::required) continue;
    needed +=
        static_cast<double>(std::max<Bytes>(segment.part.memory_per_pe, 1)) * segment.part.pes;
  }
  if (needed == 0) return;
  // The host's, which need not be the one that aprun was linked with.
  const std::string glibc = kernel::shell_output("getconf GNU_LIBC_VERSION");
  if (strverscmp(glibc.c_str(), "glibc 2.35") < 0)
    throw Error("-m with hs gets huge pages only from glibc 2.35 on, and this is {}; leave hs out",
                glibc);
  if (const Bytes pool = kernel::free_huge_pages(); needed > static_cast<double>(pool)) {
    throw Error(
        "-m with hs needs more huge pages than the {} that are free; use h instead, or have "
        "vm.nr_hugepages raised",
        describe_size(pool));
  }
}

bool pins_own_threads(const CommandLine& line) {
  const std::string binds = lowered(user_variable(line, "OMP_PROC_BIND"));
  const std::string intel = lowered(user_variable(line, "KMP_AFFINITY"));
  if (!intel.empty() && intel != "none" && intel != "disabled") return true;
  if (!binds.empty()) return binds != "false";
  return !user_variable(line, "OMP_PLACES").empty() ||
         !user_variable(line, "GOMP_CPU_AFFINITY").empty();
}

// Threaded libraries start a thread for each CPU that they see, unless they are given a number. For
// PEs of one CPU the shepherd gives them 1.
bool may_see_more_cpus(const CommandLine& line) {
  const auto is_narrow = [](const Segment& segment) { return segment.part.depth == 1; };
  return line.role == Role::application &&
         (std::ranges::all_of(line.segments, is_narrow) || is_users_own("OMP_NUM_THREADS") ||
          std::ranges::any_of(line.environment, [](const std::string& assignment) {
            return assignment.starts_with("OMP_NUM_THREADS=");
          }));
}

// In a job of psched's own sbatch, the variables are our own doing.
protocol::JobGpus gpus_of_batch_job() {
  const auto value = [](const char* name) {
    const char* text = std::getenv(name);
    return std::string(text != nullptr ? text : "");
  };
  const bool in_slurm = !value("SLURM_JOB_ID").empty() && value("SLURM_CLUSTER_NAME") != "psched";
  if (!in_slurm && value("PBS_JOBID").empty()) return {};
  protocol::JobGpus gpus{value("CUDA_VISIBLE_DEVICES"), value("SLURM_STEP_GPUS")};
  if (gpus.visible.empty()) gpus.visible = value("ROCR_VISIBLE_DEVICES");
  if (gpus.host_wide.empty()) gpus.host_wide = value("SLURM_JOB_GPUS");
  return gpus;
}

unsigned subject_of_first_argument(const CommandLine& line) {
  const std::vector<std::string>& argv = line.segments.front().argv;
  const auto subject = std::find_if(argv.begin() + 1, argv.end(),
                                    [](const std::string& word) { return !word.starts_with('-'); });
  return subject == argv.end() ? 0 : subject_of(*subject);
}

}  // namespace

std::string unforeseeable(std::string_view stem) {
  std::uint64_t secret = 0;
  if (getrandom(&secret, sizeof secret, 0) != sizeof secret) throw_errno("cannot name a directory");
  return fmt::format("{}{:016x}", stem, secret);
}

Plan make_plan(CommandLine line, const protocol::RunDirectory& directory) {
  Plan plan{
      .run_directory = directory.path(),
      .scratch = unforeseeable(access("/dev/shm", W_OK) == 0 ? "/dev/shm/aprun." : "/tmp/aprun.")};
  for (const Segment& segment : line.segments) {
    plan.executables.push_back(find_program(line, segment));
  }
  complete_request(line, directory);
  check_huge_pages(line);
  plan.line = std::move(line);
  pthread_sigmask(SIG_BLOCK, nullptr, &plan.signal_mask);
  plan.ignores_sigchld = kernel::is_ignored(SIGCHLD);
  getrlimit(RLIMIT_NOFILE, &plan.open_files);
  return plan;
}

// Too few bits to give an argument away.
unsigned subject_of(std::string_view text) {
  return static_cast<unsigned>(stable_hash(text) % 65521);
}

protocol::Post post_for(const CommandLine& line) {
  protocol::Post message{.request = line.request,
                         .subject = subject_of_first_argument(line),
                         .pins_itself = pins_own_threads(line),
                         .cpu_time = line.cpu_time,
                         .core_size = line.core_size,
                         .coupling = line.coupling,
                         .checkpoint_every = line.checkpoint_every,
                         .floats = may_see_more_cpus(line),
                         .oversubscribe = line.oversubscribe,
                         .slurm_rules = line.role != Role::application,
                         .job_gpus = gpus_of_batch_job()};
  for (const Segment& segment : line.segments) {
    const std::string& path = segment.argv.front();
    message.programs.push_back(path.substr(path.rfind('/') + 1));
  }
  return message;
}

}  // namespace psched::launch

#include "psched/launch/aprun/planning.h"

#include <sys/random.h>
#include <unistd.h>

#include "config/error.h"
#include "config/spelling.h"
#include "config/text.h"
#include "kernel_iface/self_process.h"
#include "psched/launch/aprun/program_search.h"
#include "psched/launch/aprun/request.h"

namespace psched::launch {
namespace {

// Anyone may write to these directories, so the name must be one that nobody can foresee.
std::string scratch_name() {
  std::uint64_t secret = 0;
  if (getrandom(&secret, sizeof secret, 0) != sizeof secret) throw_errno("cannot name a directory");
  return fmt::format("{}/aprun.{:016x}", access("/dev/shm", W_OK) == 0 ? "/dev/shm" : "/tmp",
                     secret);
}

void check_huge_pages(const CommandLine& line) {
  double needed = 0;
  for (const Segment& segment : line.segments) {
    if (segment.huge_pages != HugePages::required) continue;
    needed +=
        static_cast<double>(std::max<Bytes>(segment.part.memory_per_pe, 1)) * segment.part.pes;
  }
  if (needed == 0) return;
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

}  // namespace

Plan make_plan(CommandLine line, const protocol::RunDirectory& directory) {
  Plan plan{.run_directory = directory.path(), .scratch = scratch_name()};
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

protocol::Post post_for(const CommandLine& line) {
  protocol::Post message{.request = line.request,
                         .pins_itself = pins_own_threads(line),
                         .cpu_time = line.cpu_time,
                         .core_size = line.core_size,
                         .coupling = line.coupling,
                         .checkpoint_every = line.checkpoint_every};
  for (const Segment& segment : line.segments) {
    const std::string& path = segment.argv.front();
    message.programs.push_back(path.substr(path.rfind('/') + 1));
  }
  return message;
}

}  // namespace psched::launch

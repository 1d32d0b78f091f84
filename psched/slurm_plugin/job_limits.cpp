#include "psched/slurm_plugin/job_limits.h"

#include <dlfcn.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <map>

#include "config/error.h"
#include "config/spelling.h"
#include "config/text.h"

namespace psched::slurm_plugin {
namespace {

// Beside the installed plugin, or the one in a build directory.
std::string psched_job_path() {
  static const char kInThisFile = 0;
  Dl_info plugin{};
  dladdr(&kInThisFile, &plugin);
  const auto folder = std::filesystem::canonical(plugin.dli_fname).parent_path();
  const auto installed = folder / PSCHED_BINDIR_FROM_PLUGIN / "psched_job";
  const auto built = folder / "../bin/psched_job";
  return std::filesystem::exists(built) ? built : installed;
}

void run_psched_job(const protocol::RunDirectory& directory, std::vector<std::string> words) {
  words.insert(words.begin(), psched_job_path());
  std::vector<char*> argv(words.size() + 1);
  for (std::size_t at = 0; at < words.size(); ++at) argv[at] = words[at].data();
  std::string where = "PSCHED_DIR=" + directory.path();
  const std::array<char*, 2> environment{where.data(), nullptr};

  kernel::Pipe complaints = kernel::Pipe::open();
  posix_spawn_file_actions_t streams{};
  posix_spawn_file_actions_init(&streams);
  posix_spawn_file_actions_adddup2(&streams, complaints.write.get(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&streams, complaints.write.get(), STDERR_FILENO);
  pid_t child = 0;
  const int refusal =
      posix_spawn(&child, argv[0], &streams, nullptr, argv.data(), environment.data());
  posix_spawn_file_actions_destroy(&streams);
  if (refusal != 0) throw std::system_error(refusal, std::generic_category(), words[0]);

  complaints.write.close();
  const std::string said = kernel::read_all(complaints.read.get()).value_or("");
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  if (status != 0) throw Error("cannot {} the job: {}", words[1], trim(said));
}

std::size_t threads_per_core() {
  const auto siblings =
      kernel::try_read_file("/sys/devices/system/cpu/cpu0/topology/thread_siblings_list");
  return parse_id_list(siblings.value_or("0")).size();
}

// Publishing gives a session's processes the soft limits of a job's commands. Here that process is
// slurmstepd, which they must not end.
class KeptLimits {
 public:
  KeptLimits() {
    for (const int each : {RLIMIT_CPU, RLIMIT_FSIZE, RLIMIT_AS, RLIMIT_CORE}) {
      getrlimit(each, &limits_[each]);
    }
  }
  KeptLimits(const KeptLimits&) = delete;
  KeptLimits& operator=(const KeptLimits&) = delete;
  ~KeptLimits() {
    for (const auto& [resource, limit] : limits_) setrlimit(resource, &limit);
  }

 private:
  std::map<int, rlimit> limits_;
};

}  // namespace

void publish(const protocol::RunDirectory& directory, const Allocation& job) {
  std::vector<std::string> words{"publish", "--job",     std::to_string(job.id),   "--user",
                                 job.user,  "--session", std::to_string(getsid(0))};
  words.insert(words.end(), {"--step", job.step, "--tasks", std::to_string(job.tasks)});
  if (job.spanning) words.emplace_back("--spanning");
  if (!job.limits.empty()) words.insert(words.end(), {"-l", job.limits});
  const std::size_t cpus = parse_id_list(job.cores).size() * threads_per_core();
  if (cpus > 0 && lowered(job.limits).find("mppssp") == std::string::npos) {
    words.insert(words.end(), {"-l", fmt::format("mppssp={}", cpus)});
  }
  const KeptLimits kept;
  run_psched_job(directory, std::move(words));
}

void withdraw(const protocol::RunDirectory& directory, std::uint32_t job) {
  run_psched_job(directory, {"withdraw", "--job", std::to_string(job)});
}

}  // namespace psched::slurm_plugin

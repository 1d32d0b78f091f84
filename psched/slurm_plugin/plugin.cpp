// spank_psched.so: Slurm's way into psched. docs/slurm.md has its line for plugstack.conf.
#include <pwd.h>

extern "C" {
#include <slurm/spank.h>
}

#include <array>
#include <cstdlib>
#include <span>

#include "config/error.h"
#include "config/spelling.h"
#include "psched/slurm_plugin/job_limits.h"
#include "psched/slurm_plugin/step_task.h"

namespace psched::slurm_plugin {
namespace {

// From here up, a step is a batch script, salloc's shell or Slurm's own: no parallel program.
constexpr std::uint32_t kFirstSpecialStep = 0xfffffff0;

// One call from Slurm.
class Call {
 public:
  Call(spank_t spank, std::span<char*> arguments) : spank_(spank) {
    for (const std::string_view argument : arguments) {
      const std::string_view value = argument.substr(argument.find('=') + 1);
      if (argument.starts_with("dir=")) {
        directory_ = value;
      } else if (argument.starts_with("limits=")) {
        limits_ = value;
      } else if (argument.starts_with("align=")) {
        aligns_ = parse_bool(value);
      } else {
        throw Error("'{}' in plugstack.conf is not dir=, limits= or align=", argument);
      }
    }
  }

  template <class T>
  T item(spank_item_t which) const {
    T value{};
    check(spank_get_item(spank_, which, &value));
    return value;
  }

  std::string program() const {
    int count = 0;
    char** words = nullptr;
    check(spank_get_item(spank_, S_JOB_ARGV, &count, &words));
    const std::string path = count > 0 ? words[0] : "";
    return path.substr(path.rfind('/') + 1);
  }

  void set_variable(const char* name, const std::string& value) const {
    check(spank_setenv(spank_, name, value.c_str(), 1));
  }

  protocol::RunDirectory directory() const {
    if (directory_.empty()) return protocol::RunDirectory::system();
    std::string path = directory_;
    if (const std::size_t at = path.find("%n"); at != std::string::npos) {
      path.replace(at, 2, node_name());
    }
    return protocol::RunDirectory(path);
  }

  const std::string& limits() const { return limits_; }
  bool spans_hosts() const { return aligns_ && item<std::uint32_t>(S_JOB_NNODES) > 1; }

  std::string step() const {
    return fmt::format("{}.{}", item<std::uint32_t>(S_JOB_ID), item<std::uint32_t>(S_JOB_STEPID));
  }

  // Those on this host that are to be sliced.
  unsigned tasks() const {
    const bool special = item<std::uint32_t>(S_JOB_STEPID) >= kFirstSpecialStep;
    return special ? 0 : item<std::uint32_t>(S_JOB_LOCAL_TASK_COUNT);
  }

 private:
  static void check(spank_err_t result) {
    if (result != ESPANK_SUCCESS) throw Error("Slurm refuses a call: {}", spank_strerror(result));
  }

  std::string variable(const char* name) const {
    std::array<char, 1024> value{};
    check(spank_getenv(spank_, name, value.data(), value.size()));
    return value.data();
  }

  // Early in a step, SLURMD_NODENAME is still whatever the user has put there. The topological
  // address is Slurm's own by then: "s0.s1.n7", with the pattern "switch.switch.node".
  std::string node_name() const {
    if (spank_context() != S_CTX_REMOTE) {
      const char* name = std::getenv("SLURMD_NODENAME");
      if (name == nullptr) throw Error("Slurm has not said which node this is");
      return name;
    }
    std::string name = variable("SLURM_TOPOLOGY_ADDR");
    for (const char letter : variable("SLURM_TOPOLOGY_ADDR_PATTERN")) {
      if (letter == '.') name.erase(0, name.find('.') + 1);
    }
    return name;
  }

  spank_t spank_;
  std::string directory_;
  std::string limits_;
  bool aligns_ = true;
};

void publish_step(const Call& call) {
  const auto uid = call.item<uid_t>(S_JOB_UID);
  const passwd* account = getpwuid(uid);
  const char* cores = call.item<char*>(S_JOB_ALLOC_CORES);
  publish(call.directory(), {.id = call.item<std::uint32_t>(S_JOB_ID),
                             .user = account != nullptr ? account->pw_name : std::to_string(uid),
                             .cores = cores != nullptr ? cores : "",
                             .limits = call.limits(),
                             .step = call.step(),
                             .tasks = call.tasks(),
                             .spanning = call.tasks() > 0 && call.spans_hosts()});
}

// The tasks inherit it, and fail with it: their user then reads it, and Slurm drains no node.
std::string& prolog_failure() {
  static std::string text;
  return text;
}

// In slurmstepd, as root. Slurm's job prolog comes before the job has a session to publish.
void step_prolog(spank_t spank, std::span<char*> arguments) {
  try {
    publish_step(Call(spank, arguments));
  } catch (const std::exception& error) {
    prolog_failure() = error.what();
  }
}

// In the task's own process, as its user.
void start_task(const Call& call) {
  if (!prolog_failure().empty()) throw Error("{}", prolog_failure());
  const protocol::RunDirectory directory = call.directory();
  call.set_variable("PSCHED_DIR", directory.path());
  if (call.tasks() == 0) return;

  const Task task{
      .identity = {.step = call.step(), .pe = static_cast<unsigned>(call.item<int>(S_TASK_ID))},
      .tasks_on_host = call.tasks(),
      .cpus = std::max(call.item<std::uint32_t>(S_STEP_CPUS_PER_TASK), 1U),
      .program = call.program()};
  call.set_variable("ALPS_APP_ID", std::to_string(number(join(directory, task))));
}

void job_epilog(const Call& call) {
  withdraw(call.directory(), call.item<std::uint32_t>(S_JOB_ID));
}

// No exception may reach Slurm.
int call_hook(void (*hook)(const Call&), spank_t spank, int count, char** arguments) {
  try {
    hook(Call(spank, {arguments, static_cast<std::size_t>(count)}));
    return ESPANK_SUCCESS;
  } catch (const std::exception& error) {
    slurm_error("psched: %s", error.what());
    return -1;
  }
}

}  // namespace
}  // namespace psched::slurm_plugin

// NOLINTBEGIN(readability-identifier-naming,modernize-avoid-c-arrays): Slurm looks these up.
extern "C" {

// SPANK_PLUGIN() would give them no linkage in C++.
extern const char plugin_name[] = "psched";
extern const char plugin_type[] = "spank";
extern const unsigned plugin_version = SLURM_VERSION_NUMBER;
extern const unsigned spank_plugin_version = 1;

int slurm_spank_init_post_opt(spank_t spank, int ac, char** argv) {
  if (spank_remote(spank) == 1) psched::slurm_plugin::step_prolog(spank, {argv, argv + ac});
  return ESPANK_SUCCESS;
}

int slurm_spank_task_init(spank_t spank, int ac, char** argv) {
  return psched::slurm_plugin::call_hook(psched::slurm_plugin::start_task, spank, ac, argv);
}

// A failure here would drain the node, which a row left in the table does not warrant.
int slurm_spank_job_epilog(spank_t spank, int ac, char** argv) {
  psched::slurm_plugin::call_hook(psched::slurm_plugin::job_epilog, spank, ac, argv);
  return ESPANK_SUCCESS;
}
}
// NOLINTEND(readability-identifier-naming,modernize-avoid-c-arrays)

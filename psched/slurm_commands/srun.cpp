// srun: becomes the aprun that runs its tasks, which inside a job makes them a step of it.
#include <fcntl.h>
#include <pwd.h>
#include <unistd.h>

#include <array>

#include "config/spelling.h"
#include "config/text.h"
#include "kernel_iface/process.h"
#include "psched/slurm_commands/allocation.h"
#include "psched/slurm_commands/command.h"
#include "psched/slurm_commands/session.h"
#include "psched/slurm_commands/spellings.h"
#include "psched/slurm_commands/task.h"

namespace psched::slurm_commands {
namespace {

Options srun_options() {
  // clang-format off
  return with_allocation_options({
    {"-l --label", "", "Begin each line with its task's number"},
    {"-u --unbuffered", "", "Do not keep the tasks' lines whole"},
    {"--cpu-bind --cpu_bind", "HOW", "none, cores, threads or ldoms"},
    {"-K --kill-on-bad-exit", "[1]", "A failed task ends the others, as is always done"},
    {"--mpi", "TYPE", "Any: PMI and PMIx are both offered"},
    {"--overlap", "", "Steps may share the job's CPUs, as they always may"},
    {"--exact", "", "Only the CPUs that are asked for, as always"},
    {"-E --preserve-env", "", "Keep the job's SLURM_NTASKS"},
    {"--jobid", "ID", "Only the job that srun is in"},
    {"--pty", "", "task 0 has srun's own terminal", Option::warned},
    {"-W --wait", "SECONDS", "tasks may end at any time, unless one fails", Option::warned},
    {"-I --immediate", "[SECONDS]", "srun waits until there is room", Option::warned},
    {"-X --disable-status", "", "Ctrl-C goes straight to the tasks", Option::warned},
    {"-r -T --relative --threads --slurmd-debug --msg-timeout --compress --bcast", "VALUE",
     "there is one host", Option::warned},
    {"-b -d --begin --dependency", "VALUE", "only sbatch's jobs can wait for that", Option::refused},
    {"-H --hold --test-only", "", "srun starts at once; use sbatch", Option::refused},
    {"--multi-prog", "", "use aprun, with ':' between the programs", Option::refused},
    {"--prolog --epilog --task-prolog --task-epilog", "PROGRAM", "run it from the script", Option::refused},
  });
  // clang-format on
}

constexpr auto kSrunVariables = std::to_array<OptionVariable>({
    {"SLURM_NTASKS", "--ntasks"},
    {"SLURM_CPUS_PER_TASK", "--cpus-per-task"},
    {"SRUN_CPUS_PER_TASK", "--cpus-per-task"},
    {"SLURM_CPU_BIND", "--cpu-bind"},
    {"SLURM_EXPORT_ENV", "--export"},
    {"SRUN_EXPORT_ENV", "--export"},
    {"SLURM_LABELIO", "--label"},
    {"SLURM_OPEN_MODE", "--open-mode"},
    {"SLURM_UNBUFFEREDIO", "--unbuffered"},
});

// What was typed comes before what the job has, but not so far as to outgrow the job.
Allocation allocation_for_step(Arguments& arguments, const Environment& environment,
                               const Host& host) {
  const bool has_own_count = !arguments.latest({"--ntasks", "--ntasks-per-node"}).empty();
  const bool has_own_depth = arguments.has("--cpus-per-task");
  Arguments defaults = parse_variables(environment, kSrunVariables, srun_options());
  if (has_own_count)
    std::erase_if(defaults.given, [](const auto& each) { return each.key == "--ntasks"; });
  arguments.fall_back_on(defaults);
  Allocation allocation = read_allocation(arguments, host);
  const std::optional<std::string> job_cpus = value_in(environment, "SLURM_CPUS_ON_NODE");
  if (job_cpus && !has_own_depth) {
    const auto fair =
        static_cast<unsigned>(parse_integer(*job_cpus, 1, INT32_MAX)) / allocation.tasks;
    allocation.cpus_per_task = std::clamp(fair, 1U, allocation.cpus_per_task);
  }
  return allocation;
}

void add_binding(Words& words, Arguments& arguments) {
  std::string binding;
  for (const std::string& how : arguments.list("--cpu-bind")) {
    if (how == "none" || how == "no") {
      binding = "none";
    } else if (how == "ldoms" || how == "sockets") {
      binding = "numa_node";
    } else if (how != "q" && how != "quiet" && how != "cores" && how != "threads" &&
               how != "rank") {
      arguments.warn_ignored("--cpu-bind=" + excerpt(how), "psched chooses the CPUs");
    }
  }
  if (!binding.empty()) words.insert(words.end(), {"-cc", binding});
}

void describe_new_job(Environment& environment, const Arguments& arguments) {
  const std::string& program = arguments.operands.front();
  assign(environment, "SLURM_JOB_NAME",
         arguments.text("--job-name", program.substr(program.rfind('/') + 1)));
  const passwd* user = getpwuid(getuid());
  assign(environment, "SLURM_JOB_USER", user != nullptr ? user->pw_name : std::to_string(getuid()));
  // The tasks take the application's number.
  std::erase_if(environment,
                [](const std::string& entry) { return entry.starts_with("SLURM_JOB_ID="); });
}

void describe_step(Environment& environment, const Allocation& allocation,
                   const Arguments& arguments, const Host& host) {
  const auto set = [&](std::string_view names, const auto& value) {
    for (const std::string_view name : split_blanks(names))
      assign(environment, name, fmt::to_string(value));
  };
  // Nothing counts a job's steps, and no two that run at once have the same pid.
  set("SLURM_STEP_ID SLURM_STEPID", getpid());
  set("SLURM_STEP_NUM_TASKS SLURM_STEP_TASKS_PER_NODE SLURM_TASKS_PER_NODE", allocation.tasks);
  if (!arguments.has("--preserve-env")) set("SLURM_NTASKS SLURM_NPROCS", allocation.tasks);
  if (arguments.has("--cpus-per-task")) set("SLURM_CPUS_PER_TASK", allocation.cpus_per_task);
  set("SLURM_STEP_NUM_NODES", 1);
  set("SLURM_STEP_NODELIST", host.name);
  std::string ranks = "0";
  for (unsigned rank = 1; rank < allocation.tasks; ++rank) ranks += fmt::format(",{}", rank);
  set("SLURM_GTIDS", ranks);
  std::erase_if(environment,
                [](const std::string& entry) { return entry.starts_with("SLURM_PROCID="); });
}

Words stream_options(const Arguments& arguments, const Environment& environment, unsigned tasks) {
  Words options;
  for (const char* key : {"--input", "--output", "--error"}) {
    if (!arguments.has(key)) continue;
    const std::string pattern = arguments.text(key);
    if (pattern == "all" && key == std::string_view("--input") && tasks > 1)
      throw Error(
          "--input=all cannot be honoured: only task 0 has srun's input; name a file, which each "
          "task reads");
    if (pattern == "all" || (pattern == "0" && key == std::string_view("--input"))) continue;
    options.push_back(fmt::format("{}={}", key, pattern));
    const std::optional<std::string> shared = task_file(pattern, environment);
    if (shared && key != std::string_view("--input") && !appends(arguments))
      kernel::Descriptor::open(*shared, O_WRONLY | O_CREAT | O_TRUNC, 0666);
  }
  if (appends(arguments)) options.emplace_back("--append");
  if (arguments.has("--label")) options.push_back(fmt::format("--label={}", tasks - 1));
  return options;
}

void add_signal_options(Words& options, const Arguments& arguments,
                        const Environment& environment) {
  const auto own = arguments.read("--signal", parse_early_signal);
  const auto inherited = value_in(environment, kSignalVariable);
  if (!own && !inherited) return;
  options.push_back("--signal=" + arguments.text("--signal", inherited.value_or("")));
  if (const auto job = value_in(environment, "ALPS_APP_ID"))
    options.push_back("--limit-of=" + *job);
}

void check_step_options(Arguments& arguments, const Environment& environment) {
  if (arguments.operands.empty()) throw Error("no program to run; name one after the options");
  if (arguments.has("--jobid") &&
      arguments.text("--jobid") != value_in(environment, "SLURM_JOB_ID"))
    throw Error("--jobid cannot be honoured: a step can be started only from inside its job");
  if (arguments.text("--kill-on-bad-exit") == "0")
    arguments.warn_ignored("--kill-on-bad-exit=0", "a task that fails ends the others");
}

int srun(Arguments& arguments) {
  Environment environment = own_environment();
  check_step_options(arguments, environment);
  const bool in_job = value_in(environment, "SLURM_JOB_ID") && value_in(environment, "ALPS_APP_ID");
  const Session session;
  const Host host = session.host();
  const Allocation allocation = allocation_for_step(arguments, environment, host);
  environment = exported(environment, arguments.text("--export", "ALL"));
  // The SLURM_JOB_ID that the tasks get would lead them to another personal daemon.
  assign(environment, "PSCHED_DIR", session.directory().path());
  if (!in_job) {
    describe_allocation(environment, allocation, arguments, host);
    describe_new_job(environment, arguments);
  }
  describe_step(environment, allocation, arguments, host);
  if (arguments.has("--chdir")) {
    if (chdir(arguments.text("--chdir").c_str()) != 0)
      throw_errno("cannot work in {}", arguments.text("--chdir"));
  }

  Words words{kernel::program_directory() + "/aprun"};
  const auto add = [&](const Words& more) { words.insert(words.end(), more.begin(), more.end()); };
  if (allocation.tasks > 1 && !arguments.has("--unbuffered")) add({"-T"});
  add_binding(words, arguments);
  add(aprun_options(allocation, allocation.tasks));
  Words options = stream_options(arguments, environment, allocation.tasks);
  add_signal_options(options, arguments, environment);
  add(task_words(options));
  add(arguments.operands);
  flush_warnings(arguments);
  execute(words, environment);
  throw_errno("cannot run {}", words.front());
}

}  // namespace

Command srun_command() {
  return {"srun",
          "[OPTIONS] PROGRAM [ARGS]\nRun tasks, and wait for them to end.",
          srun_options(),
          srun,
          Operands::end_options,
          255};
}

}  // namespace psched::slurm_commands

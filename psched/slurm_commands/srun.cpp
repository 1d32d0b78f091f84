// srun: runs tasks as a step of a job, or else as a job of their own.
#include <fcntl.h>
#include <sys/stat.h>

#include <array>

#include "config/spelling.h"
#include "config/text.h"
#include "kernel_iface/clock.h"
#include "psched/launch/aprun/program_search.h"
#include "psched/slurm_commands/attached.h"
#include "psched/slurm_commands/command.h"
#include "psched/slurm_commands/gpus.h"
#include "psched/slurm_commands/input_copier.h"
#include "psched/slurm_commands/session.h"
#include "psched/slurm_commands/spellings.h"
#include "psched/slurm_commands/step_shape.h"
#include "psched/slurm_commands/task.h"
#include "psched/slurm_commands/variables.h"

namespace psched::slurm_commands {
namespace {

Options srun_options() {
  // clang-format off
  return with_allocation_options({
    {"--jobid", "ID", "Be a step of this job (default: $SLURM_JOB_ID)"},
    {"--exact", "", "Take only the CPUs that the tasks ask for, as -c does"},
    {"--whole", "", "Take all the job's CPUs (default)"},
    {"--overlap", "", "Share them with other steps, and wait for none"},
    {"-I --immediate", "[SECONDS]", "Fail rather than wait longer for them"},
    {"--cpu-bind --cpu_bind", "HOW", "none, cores, threads, sockets or ldoms"},
    {"-l --label", "", "Begin each line with its task's number"},
    {"-u --unbuffered", "", "Do not keep the tasks' lines whole"},
    {"--pty", "", "Give task 0 the terminal, as for a shell"},
    {"-K --kill-on-bad-exit", "[0|1]", "A failed task ends the others"},
    {"-W --wait", "SECONDS", "End the others this long after the first task"},
    {"--mpi", "TYPE", "none; any other offers both PMI-1 and PMIx"},
    {"-E --preserve-env", "", "Keep the job's SLURM_NTASKS"},
    {"-X --disable-status --quit-on-interrupt", "", "Ctrl-C goes straight to the tasks", Option::needless},
    {"--x11 --resv-ports --bcast --compress --send-libs", "[VALUE]", "there is one host", Option::needless},
    {"-r -T --relative --threads --slurmd-debug --msg-timeout --bcast-exclude --accel-bind", "VALUE",
     "there is one host", Option::needless},
    {"-b -d --begin --dependency", "VALUE", "only sbatch's jobs can wait for that", Option::refused},
    {"-H --hold --test-only", "", "srun starts at once; use sbatch", Option::refused},
    {"--multi-prog", "", "use mpiexec, with ':' between the programs", Option::refused},
    {"--het-group", "LIST", "a job has one part", Option::refused},
    {"--prolog --epilog --task-prolog --task-epilog", "PROGRAM", "run it from the script", Option::refused},
  });
  // clang-format on
}

// clang-format off
constexpr auto kSrunVariables = std::to_array<OptionVariable>({
  {"SLURM_ACCOUNT", "--account"}, {"SLURM_CPU_BIND", "--cpu-bind"}, {"SLURM_EXACT", "--exact"},
  {"SLURM_EXPORT_ENV", "--export"}, {"SRUN_EXPORT_ENV", "--export"},
  {"SLURM_GPUS_PER_TASK", "--gpus-per-task"}, {"SLURM_GPU_BIND", "--gpu-bind"},
  {"SLURM_NTASKS_PER_GPU", "--ntasks-per-gpu"},
  {"SLURM_KILL_BAD_EXIT", "--kill-on-bad-exit"}, {"SLURM_LABELIO", "--label"},
  {"SLURM_MPI_TYPE", "--mpi"}, {"SLURM_NTASKS", "--ntasks"},
  {"SLURM_NTASKS_PER_NODE", "--ntasks-per-node"}, {"SLURM_OPEN_MODE", "--open-mode"},
  {"SLURM_OVERCOMMIT", "--overcommit"}, {"SLURM_OVERLAP", "--overlap"},
  {"SLURM_PARTITION", "--partition"}, {"SLURM_QOS", "--qos"}, {"SLURM_TIMELIMIT", "--time"},
  {"SLURM_UNBUFFEREDIO", "--unbuffered"}, {"SLURM_WAIT", "--wait"},
  {"SRUN_CPUS_PER_TASK", "--cpus-per-task"}, {kSignalVariable, "--signal"},
});
// clang-format on

// What srun is to run, and in which job.
struct Step {
  Environment environment;
  Allocation allocation;
  launch::Sponsor sponsor;
};

// A real Slurm's job around us is none of ours.
std::optional<std::string> job_around(const Environment& environment) {
  const bool is_ours =
      value_in(environment, "SLURM_CLUSTER_NAME").value_or(std::string(kDefaultPartition)) ==
      kDefaultPartition;
  return is_ours ? value_in(environment, "SLURM_JOB_ID") : std::nullopt;
}

// For a step of a job that we are not in, as far as the listings know its variables.
Environment environment_in(const std::string& id, Session& session, const Host& host) {
  const Selection selection{.ids = parse_job_ids(id)};
  if (selection.ids.size() != 1) throw UsageError("--jobid takes one job's id");
  const auto jobs = session.jobs(selection, true);
  const std::vector<JobRow> rows = select_rows(jobs, selection, host.name, kernel::wall_now());
  if (rows.empty()) throw unknown_job(selection.ids[0]);
  const JobRow& row = rows.back();
  Environment environment = outside_job(own_environment());
  describe_job(environment, {.cpus = row.job->cpus, .queue = row.partition()},
               {.given = {{"--account", row.account()}, {"--qos", row.qos()}}}, host);
  assign(environment, "SLURM_JOB_ID SLURM_JOBID", row.raw_id());
  assign(environment, "SLURM_JOB_NAME", row.job->options.name);
  return environment;
}

Step step_of_job(const Arguments& arguments, Environment environment, const std::string& name,
                 const Host& host) {
  const unsigned job_cpus = parse_count(value_in(environment, "SLURM_JOB_CPUS_PER_NODE").value());
  const auto [allocation, whole] = shape_step(arguments, job_cpus, host);
  const Apid job{static_cast<std::uint64_t>(
      parse_integer(value_in(environment, "SLURM_JOB_ID").value(), 1, INT64_MAX))};
  Step step{std::move(environment), allocation};
  step.sponsor.step = {job, name, whole, arguments.has("--overlap"),
                       std::exchange(step.allocation.memory, 0)};
  return step;
}

Step job_of_its_own(const Arguments& arguments, const std::string& name, const Host& host) {
  Step step{outside_job(own_environment()), read_job_allocation(arguments, host)};
  Allocation& allocation = step.allocation;
  allocation.tasks = shape_step(arguments, allocation.cpus, host).allocation.tasks;
  describe_job(step.environment, allocation, arguments, host);
  unassign(step.environment, "SLURM_NODE_ALIASES SLURM_GPUS SLURM_GPU_BIND");
  assign(step.environment, "SLURM_JOB_NAME", name);
  assign(step.environment, "SLURM_STEP_ID", 0);
  step.sponsor.listing = listing_for(arguments, allocation, name, "srun");
  return step;
}

void describe_step(Step& step, const Arguments& arguments, const Host& host) {
  const auto set = [&](std::string_view names, const auto& value) {
    assign(step.environment, names, value);
  };
  const unsigned tasks = step.allocation.tasks;
  describe_tasks(step.environment, tasks, step.allocation.cpus, host);
  set("SLURM_STEP_NUM_TASKS SLURM_STEP_TASKS_PER_NODE", tasks);
  if (!arguments.has("--preserve-env"))
    set("SLURM_NTASKS SLURM_NPROCS SLURM_TASKS_PER_NODE", tasks);
  if (arguments.has("--overcommit")) set("SLURM_OVERCOMMIT", 1);
  if (arguments.read("--ntasks-per-node", parse_count) == tasks)
    set("SLURM_NTASKS_PER_NODE", tasks);
  if (arguments.has("--cpus-per-task")) set("SLURM_CPUS_PER_TASK", step.allocation.cpus_per_task);
  if (arguments.has("--job-name")) set("SLURM_JOB_NAME", arguments.text("--job-name"));
  if (arguments.has("--label")) set("SLURM_LABELIO", 1);
  set("SLURM_STEP_NUM_NODES", 1);
  set("SLURM_STEP_NODELIST", host.name);
  set("SLURM_LAUNCH_NODE_IPADDR SLURM_SRUN_COMM_HOST", "127.0.0.1");
  const mode_t mask = umask(0);
  umask(mask);
  set("SLURM_UMASK", fmt::format("{:04o}", mask));
}

// It has no connection open once it returns: the tasks would inherit that.
Step plan_step(Arguments& arguments) {
  Session session;
  const Host host = session.host();
  Environment environment = own_environment();
  const std::optional<std::string> around = job_around(environment);
  const std::string job = arguments.text("--jobid", around.value_or(""));
  if (!job.empty() && (job != around || !value_in(environment, "SLURM_JOB_CPUS_PER_NODE")))
    environment = environment_in(job, session, host);
  // The step's own number of GPUs replaces the job's for each task.
  if (!arguments.latest({"--gres", "--gpus", "--gpus-per-node"}).empty())
    unassign(environment, "SLURM_GPUS_PER_TASK");
  arguments.fall_back_on(parse_variables(environment, kSrunVariables, srun_options()));
  const std::string& program = arguments.operands.front();
  const std::string name = arguments.text("--job-name", program.substr(program.rfind('/') + 1));
  Step step = job.empty() ? job_of_its_own(arguments, name, host)
                          : step_of_job(arguments, environment, name, host);
  // Unlike sbatch's, srun's --export=ALL,A=1 leaves an A that is set as it is.
  step.environment =
      exported(step.environment, arguments.text("--export", "ALL"), Precedence::inherited);
  describe_step(step, arguments, host);
  // The SLURM_JOB_ID that the tasks get would lead them to another personal daemon.
  assign(step.environment, "PSCHED_DIR", session.directory().path());
  return step;
}

Words binding_options(const Arguments& arguments) {
  Words words;
  for (const std::string& how : arguments.list("--cpu-bind")) {
    if (how == "none" || how == "no") words = {"-cc", "none"};
    if (how == "ldoms" || how == "sockets" || how == "rank_ldom") words = {"-cc", "numa_node"};
    if (how.starts_with("map_") || how.starts_with("mask_")) {
      throw UsageError(
          "--cpu-bind={} cannot be honoured: psched chooses a job's CPUs, and may move it; give "
          "cores",
          excerpt(how));
    }
  }
  return words;
}

// By srun's own PATH, which --export may keep from the tasks. If it is not found, they say so.
Words program_option(const Arguments& arguments) try {
  const launch::Segment segment{.argv = arguments.operands, .directory = arguments.text("--chdir")};
  return {"--program=" + launch::find_program({}, segment)};
} catch (const Error&) {
  return {};
}

Words task_options(const Arguments& arguments, unsigned tasks) {
  Words options = program_option(arguments);
  for (const std::string_view key : {"--input", "--output", "--error", "--signal"}) {
    const std::string value = arguments.text(key, "all");
    if (value != "all" && !(key == "--input" && value == "0"))
      options.push_back(fmt::format("{}={}", key, value));
  }
  arguments.read("--signal", parse_early_signal);
  if (appends(arguments)) options.emplace_back("--append");
  if (arguments.has("--label")) options.push_back(fmt::format("--label={}", tasks - 1));
  return options;
}

// Each task appends to them, or one would erase another's lines.
void empty_shared_files(const Arguments& arguments) {
  for (const char* key : {"--output", "--error"}) {
    const std::string pattern = arguments.text(key, "all");
    const auto shared = pattern == "all" || appends(arguments)
                            ? std::nullopt
                            : shared_file(pattern, own_environment());
    if (shared) kernel::Descriptor::open(*shared, O_WRONLY | O_CREAT | O_TRUNC, 0666);
  }
}

launch::Patience patience_of(const Arguments& arguments) {
  launch::Patience patience{.outlives_failure = arguments.text("--kill-on-bad-exit", "0") == "0"};
  const auto parse_seconds = [](std::string_view text) {
    return parse_integer(text, 0, INT32_MAX);
  };
  if (const auto seconds = arguments.read("--wait", parse_seconds).value_or(0); seconds > 0)
    patience.after_first = std::chrono::seconds(seconds);
  patience.counts_all = !patience.outlives_failure || patience.after_first;
  return patience;
}

int srun(Arguments& arguments) {
  if (arguments.text("--mpi") == "list") {
    print("MPI plugin types are...\n\tpmix\n\tnone\n\tpmi2\n");
    return 0;
  }
  if (arguments.operands.empty()) throw Error("no program to run; name one after the options");
  Step step = plan_step(arguments);
  const unsigned tasks = step.allocation.tasks;
  const bool has_terminal = arguments.has("--pty");
  Words words = binding_options(arguments);
  if (tasks > 1 && !has_terminal && !arguments.has("--unbuffered")) words.emplace_back("-T");
  for (const Words& more : {aprun_options(step.allocation, tasks),
                            task_words(task_options(arguments, tasks)), arguments.operands})
    words.insert(words.end(), more.begin(), more.end());
  launch::CommandLine line =
      prepare_launch(arguments, step.environment, words, launch::Role::tasks);
  line.patience = patience_of(arguments);
  line.splits_gpus = binds_gpus(arguments);
  line.offers_mpi = arguments.text("--mpi") != "none";

  std::optional<InputCopier> input;
  if (tasks > 1 && arguments.text("--input", "all") == "all" && input_can_be_copied()) {
    step.sponsor.inputs = input.emplace(tasks).read_ends();
    step.sponsor.private_descriptors = input->own_descriptors();
  }
  step.sponsor.before_start = [&](Apid /*job*/) {
    empty_shared_files(arguments);
    if (input) input->start();
  };
  warn_of_other_gres(arguments);
  flush_warnings(arguments);
  return launch_attached(arguments, std::move(line), std::move(step.sponsor));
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

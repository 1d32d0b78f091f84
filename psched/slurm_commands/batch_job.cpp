#include "psched/slurm_commands/batch_job.h"

#include <algorithm>
#include <array>
#include <filesystem>

#include "config/spelling.h"
#include "config/text.h"
#include "psched/protocol/task_names.h"
#include "psched/slurm_commands/dependencies.h"
#include "psched/slurm_commands/gpus.h"
#include "psched/slurm_commands/login.h"
#include "psched/slurm_commands/spellings.h"
#include "psched/slurm_commands/task.h"
#include "psched/slurm_commands/variables.h"

namespace psched::slurm_commands {
namespace {

// clang-format off
constexpr auto kSbatchVariables = std::to_array<OptionVariable>({
  {"SBATCH_ACCOUNT", "--account"}, {"SBATCH_ARRAY_INX", "--array"},
  {"SBATCH_CLUSTERS", "--clusters"}, {"SBATCH_CONSTRAINT", "--constraint"},
  {"SBATCH_CONTAINER", "--container"}, {"SBATCH_CPUS_PER_GPU", "--cpus-per-gpu"},
  {"SBATCH_GET_USER_ENV", "--get-user-env"}, {"SBATCH_MEM_PER_GPU", "--mem-per-gpu"},
  {"SBATCH_DISTRIBUTION", "--distribution"},
  {"SBATCH_ERROR", "--error"}, {"SBATCH_EXCLUSIVE", "--exclusive"}, {"SBATCH_EXPORT", "--export"},
  {"SBATCH_GPUS", "--gpus"}, {"SBATCH_GPUS_PER_NODE", "--gpus-per-node"},
  {"SBATCH_GPUS_PER_TASK", "--gpus-per-task"}, {"SBATCH_GRES", "--gres"},
  {"SBATCH_GPU_BIND", "--gpu-bind"},
  {"SBATCH_HINT", "--hint"}, {"SBATCH_IGNORE_PBS", "--ignore-pbs"}, {"SBATCH_INPUT", "--input"},
  {"SBATCH_JOB_NAME", "--job-name"}, {"SBATCH_MEM_PER_CPU", "--mem-per-cpu"},
  {"SBATCH_MEM_PER_NODE", "--mem"}, {"SBATCH_NO_REQUEUE", "--no-requeue"},
  {"SBATCH_OPEN_MODE", "--open-mode"}, {"SBATCH_OUTPUT", "--output"},
  {"SBATCH_OVERCOMMIT", "--overcommit"}, {"SBATCH_PARTITION", "--partition"},
  {"SBATCH_QOS", "--qos"}, {"SBATCH_REQUEUE", "--requeue"}, {"SBATCH_RESERVATION", "--reservation"},
  {"SBATCH_SIGNAL", "--signal"}, {"SBATCH_THREADS_PER_CORE", "--threads-per-core"},
  {"SBATCH_TIMELIMIT", "--time"}, {"SBATCH_WAIT", "--wait"}, {"SBATCH_WCKEY", "--wckey"},
});
// clang-format on

// Directives end at the first line that is neither blank nor a comment.
std::vector<std::string_view> opening_comments(std::string_view script) {
  std::vector<std::string_view> lines;
  for (const std::string_view line : split(script, '\n')) {
    if (!trim(line).empty() && !trim(line).starts_with('#')) break;
    lines.push_back(line);
  }
  return lines;
}

Arguments read_directives(std::string_view script, const Options& options) try {
  constexpr std::string_view kMark = "#SBATCH";
  Words words;
  bool has_pbs = false;
  for (const std::string_view line : opening_comments(script)) {
    has_pbs |= line.starts_with("#PBS") || line.starts_with("#BSUB");
    if (!line.starts_with(kMark)) continue;
    for (std::string& word : split_words(line.substr(kMark.size())))
      words.push_back(std::move(word));
  }
  Arguments found = parse_arguments(words, options, Operands::anywhere);
  if (!found.operands.empty()) throw Error("'{}' is not an option", excerpt(found.operands[0]));
  // Where there are both, their author has written these for Slurm.
  if (has_pbs && words.empty()) found.given.push_back({"#PBS"});
  return found;
} catch (const Error& error) {
  throw UsageError("in the script's #SBATCH lines: {}", error.what());
}

// From Slurm's letters to psched's.
std::string job_pattern(std::string_view pattern, bool is_array) {
  const auto fill = [is_array](char letter, std::string_view width) -> std::optional<std::string> {
    if (letter == 'j' || letter == 'J') return fmt::format("%{}I", width);
    if (letter == 'a' && !is_array) return std::string(kNoIndex);
    if (letter == 't' || letter == 'n') return zero_padded("0", width);
    if (letter == 's') return "batch";
    if (std::string_view("AaxuN").find(letter) == std::string_view::npos) return std::nullopt;
    return fmt::format("%{}{}", width, letter);
  };
  return fill_pattern(same_letters(pattern, "none") ? "/dev/null" : pattern, fill, "%%");
}

void direct_streams(protocol::JobSpec& spec, const Arguments& arguments, bool is_array) {
  std::string output = arguments.text("--output");
  if (output.empty()) output = is_array ? "slurm-%A_%a.out" : "slurm-%j.out";
  spec.output = job_pattern(output, is_array);
  spec.error = job_pattern(arguments.text("--error"), is_array);
  spec.input = job_pattern(arguments.text("--input"), is_array);
  if (spec.error == spec.output) spec.error.clear();
  spec.append = appends(arguments);
}

void describe_array(protocol::JobSpec& spec, const protocol::Array& array) {
  const std::vector<protocol::TaskIndex>& indices = array.indices;
  spec.variables.insert(
      spec.variables.end(),
      {"SLURM_ARRAY_JOB_ID=%j", "SLURM_ARRAY_TASK_ID=%a",
       fmt::format("SLURM_ARRAY_TASK_COUNT={}", indices.size()),
       fmt::format("SLURM_ARRAY_TASK_MIN={}", indices.front()),
       fmt::format("SLURM_ARRAY_TASK_MAX={}", indices.back()),
       fmt::format("SLURM_ARRAY_TASK_STEP={}", indices.size() > 1 ? indices[1] - indices[0] : 1)});
}

Environment job_environment(const Environment& ours, const Allocation& allocation,
                            const Arguments& arguments, const Host& host) {
  const std::string choice = arguments.text("--export", "ALL");
  const bool logs_in = needs_login(choice) || arguments.has("--get-user-env");
  Environment environment = logs_in ? login_environment() : Environment{};
  // Of two values the later holds.
  std::ranges::move(exported(outside_job(ours), choice), std::back_inserter(environment));
  describe_job(environment, allocation, arguments, host);
  describe_tasks(environment, 1, allocation.cpus, host);
  assign(environment, "ENVIRONMENT", "BATCH");
  assign(environment, "HOSTNAME", host.name);
  if (logs_in || !(same_letters(choice, "ALL") || same_letters(choice, "NIL")))
    assign(environment, "SLURM_GET_USER_ENV", 1);
  if (!same_letters(choice, "ALL")) assign(environment, "SLURM_EXPORT_ENV", choice);
  if (arguments.has("--dependency"))
    assign(environment, "SLURM_JOB_DEPENDENCY", arguments.text("--dependency"));
  return environment;
}

std::string job_name(const Arguments& arguments) {
  if (std::string given = arguments.text("--job-name"); !given.empty()) return given;
  if (arguments.has("--wrap")) return "wrap";
  if (arguments.operands.empty()) return "sbatch";
  return std::filesystem::path(arguments.operands.front()).filename();
}

}  // namespace

Options sbatch_options() {
  // clang-format off
  return with_allocation_options({
    {"--wrap", "COMMAND", "Run this with sh, in place of a script"},
    {"--parsable", "", "Print the job's id alone"},
    {"-W --wait", "", "Wait for the job, and exit with its status"},
    {"-a --array", "INDICES", "As in 1-100%8, 0-15:4 or 1,5,9"},
    {"-d --dependency", "LIST", "As in afterok:7:8,afterany:9 or singleton"},
    {"-b --begin", "WHEN", "As in now+1hour, 16:00 or 2030-01-20T12:34"},
    {"-H --hold", "", "Wait for scontrol release"},
    {"--requeue", "", "Run it again if a reboot interrupts it"},
    {"--no-requeue", "", "Do not (default)"},
    {"--ignore-pbs", "", "Run a script that has only #PBS or #BSUB lines, without them"},
    {"--get-user-env", "[HOW]", "Add the variables of a login"},
    {"--wait-all-nodes", "0|1", "the one node is always ready", Option::needless},
    {"--kill-on-invalid-dep", "yes|no", "a job that can never start is always ended", Option::needless},
    {"--export-file", "FILE", "give the variables with --export", Option::refused},
    {"--test-only", "", "aprun --dry-run says whether a job would start", Option::refused},
  });
  // clang-format on
}

void add_script_defaults(Arguments& arguments, const protocol::JobSpec& here) {
  const Options options = sbatch_options();
  arguments.fall_back_on(parse_variables(here.environment, kSbatchVariables, options));
  if (!arguments.has("--wrap")) arguments.fall_back_on(read_directives(here.script, options));
  if (arguments.has("#PBS") && !arguments.has("--ignore-pbs")) {
    throw Error(
        "the script's #PBS or #BSUB lines cannot be honoured; write #SBATCH lines, or give "
        "--ignore-pbs");
  }
}

BatchJob make_batch_job(Arguments& arguments, protocol::JobSpec here, const Host& host,
                        WallTime now) {
  const Allocation allocation = read_job_allocation(arguments, host);
  warn_of_other_gres(arguments);
  BatchJob job{.spec = std::move(here), .details = details_of(arguments, allocation)};
  if (!arguments.operands.empty())
    job.details["script"] = printable(std::filesystem::absolute(arguments.operands[0]).string());
  job.options = {
      .name = job_name(arguments),
      .array = arguments.text("--array"),
      .begin = arguments.read("--begin",
                              [now](const auto& text) { return parse_moment(text, now, true); }),
      .held = arguments.has("--hold"),
      .rerun_interrupted = arguments.latest({"--requeue", "--no-requeue"}) == "--requeue",
      .queue = allocation.queue};
  Dependencies dependencies = parse_dependencies(arguments.text("--dependency"));
  job.options.dependencies = std::move(dependencies.of_jobs);
  job.is_singleton = dependencies.is_singleton;

  protocol::JobSpec& spec = job.spec;
  spec.environment = job_environment(spec.environment, allocation, arguments, host);
  spec.variables = {"SLURM_JOB_ID=%I", "SLURM_JOBID=%I", "SLURM_JOB_NAME=%x",
                    "SLURM_RESTART_COUNT=%R"};
  const auto array = arguments.read("--array", protocol::parse_array);
  if (array) describe_array(spec, *array);
  if (arguments.has("--chdir"))
    spec.directory = std::filesystem::path(spec.directory) / arguments.text("--chdir");
  direct_streams(spec, arguments, array.has_value());

  spec.words = aprun_options(allocation, 1);
  spec.words.emplace_back("--slurm-script");
  std::ranges::move(script_signal_words(arguments), std::back_inserter(spec.words));
  spec.words.emplace_back(protocol::kJobScript);
  if (!arguments.operands.empty())
    spec.words.insert(spec.words.end(), arguments.operands.begin() + 1, arguments.operands.end());
  return job;
}

}  // namespace psched::slurm_commands

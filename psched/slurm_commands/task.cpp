#include "psched/slurm_commands/task.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>

#include "config/spelling.h"
#include "config/text.h"
#include "kernel_iface/process.h"
#include "psched/slurm_commands/command.h"
#include "psched/slurm_commands/early_signal.h"
#include "psched/slurm_commands/labels.h"

namespace psched::slurm_commands {
namespace {

constexpr std::array<std::pair<char, std::string_view>, 7> kPatternVariables{{
    {'j', "SLURM_JOB_ID"},
    {'s', "SLURM_STEP_ID"},
    {'t', "SLURM_PROCID"},
    {'n', "SLURM_NODEID"},
    {'N', "SLURMD_NODENAME"},
    {'x', "SLURM_JOB_NAME"},
    {'u', "SLURM_JOB_USER"},
}};

// None if the environment lacks something that the name needs.
std::optional<std::string> task_file(std::string_view pattern, const Environment& environment) {
  bool is_complete = true;
  const auto need = [&](std::string_view name) {
    const std::optional<std::string> value = value_in(environment, name);
    is_complete &= value.has_value();
    return value.value_or("");
  };
  const auto fill = [&](char letter, std::string_view width) -> std::optional<std::string> {
    if (letter == 'J')
      return zero_padded(need("SLURM_JOB_ID"), width) + "." + need("SLURM_STEP_ID");
    if (letter == 'a')
      return zero_padded(
          value_in(environment, "SLURM_ARRAY_TASK_ID").value_or(std::string(kNoIndex)), width);
    if (letter == 'A')
      return zero_padded(value_in(environment, "SLURM_ARRAY_JOB_ID").value_or(need("SLURM_JOB_ID")),
                         width);
    for (const auto& [known, name] : kPatternVariables) {
      if (known == letter) return zero_padded(need(name), width);
    }
    return std::nullopt;
  };
  std::string path = fill_pattern(same_letters(pattern, "none") ? "/dev/null" : pattern, fill, "%");
  return is_complete ? std::optional(std::move(path)) : std::nullopt;
}

void redirect_stream(int stream, const std::string& pattern, int flags,
                     const Environment& environment) {
  const std::optional<std::string> path = task_file(pattern, environment);
  if (!path) throw Error("cannot name {}: a SLURM_ variable of the job has been unset", pattern);
  dup2(kernel::Descriptor::open(*path, flags, 0666).get(), stream);
}

void redirect_streams(const Arguments& arguments, const Environment& environment) {
  if (arguments.has("--input"))
    redirect_stream(STDIN_FILENO, arguments.text("--input"), O_RDONLY, environment);
  // srun has emptied the files that tasks share, since here one would erase another's lines.
  for (const auto& [stream, key] :
       {std::pair{STDOUT_FILENO, "--output"}, {STDERR_FILENO, "--error"}}) {
    if (!arguments.has(key)) continue;
    const std::string pattern = arguments.text(key);
    const int emptied =
        arguments.has("--append") || shared_file(pattern, environment) ? 0 : O_TRUNC;
    redirect_stream(stream, pattern, O_WRONLY | O_CREAT | O_APPEND | emptied, environment);
    if (!arguments.has("--error")) dup2(STDOUT_FILENO, STDERR_FILENO);
  }
}

int run_task(Arguments& arguments) {
  speak_as("slurmstepd");
  Environment environment = own_environment();
  // A stored job without --slurm-script has the first.
  std::optional<std::string> apid = value_in(environment, "ALPS_APP_ID");
  if (!apid) apid = value_in(environment, "PSCHED_APID");
  if (!apid || arguments.operands.empty()) throw Error("this is srun's helper; use srun");
  if (const auto step = value_in(environment, "SLURM_STEP_ID"))
    assign(environment, "SLURM_STEPID", *step);
  const std::string rank = value_in(environment, "SLURM_PROCID").value_or("0");
  redirect_streams(arguments, environment);
  if (arguments.has("--label"))
    label_output(fmt::format("{:>{}}: ", rank, arguments.text("--label").size()));
  if (const auto early = arguments.read("--signal", parse_early_signal))
    schedule_signal(*early, Apid(parse_integer(*apid)));
  if (arguments.has("--label")) assign(environment, "SLURM_TASK_PID", getpid());
  execute(arguments.text("--program", arguments.operands[0]), arguments.operands, environment);
  const int cause = errno;
  complain(fmt::format("cannot run {}: {}", arguments.operands[0],
                       std::generic_category().message(cause)));
  return cause;  // As under Slurm.
}

}  // namespace

Words task_words(const Words& options) {
  Words words{kernel::program_directory() + "/psched_slurm", "task"};
  words.insert(words.end(), options.begin(), options.end());
  words.emplace_back("--");
  return words;
}

Words script_signal_words(const Arguments& arguments) {
  const std::optional<EarlySignal> early = arguments.read("--signal", parse_early_signal);
  return early && early->to_script ? task_words({"--signal=" + arguments.text("--signal")})
                                   : Words{};
}

std::optional<std::string> shared_file(std::string_view pattern, Environment environment) {
  unassign(environment, "SLURM_PROCID");
  return task_file(pattern, environment);
}

Command task_command() {
  return {"task",
          "[OPTIONS] PROGRAM [ARGS]\nBe one of srun's tasks.",
          {{"--input", "PATTERN", "As srun's"},
           {"--output", "PATTERN", "As srun's"},
           {"--error", "PATTERN", "As srun's"},
           {"--append", "", "Keep what the files have"},
           {"--label", "LAST", "Label lines, with room for this task number"},
           {"--signal", "SIG[@S]", "As srun's"},
           {"--program", "PATH", "Where srun has found the program"}},
          run_task,
          Operands::end_options};
}

}  // namespace psched::slurm_commands

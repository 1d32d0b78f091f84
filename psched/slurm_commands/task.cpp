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

std::vector<char*> pointers_to(Words& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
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
  Environment shared = environment;
  std::erase_if(shared,
                [](const std::string& entry) { return entry.starts_with("SLURM_PROCID="); });
  for (const auto& [stream, key] :
       {std::pair{STDOUT_FILENO, "--output"}, {STDERR_FILENO, "--error"}}) {
    if (!arguments.has(key)) continue;
    const std::string pattern = arguments.text(key);
    const int emptied = arguments.has("--append") || task_file(pattern, shared) ? 0 : O_TRUNC;
    redirect_stream(stream, pattern, O_WRONLY | O_CREAT | O_APPEND | emptied, environment);
    if (!arguments.has("--error")) dup2(STDOUT_FILENO, STDERR_FILENO);
  }
}

int run_task(Arguments& arguments) {
  Environment environment = own_environment();
  const std::optional<std::string> rank = value_in(environment, "ALPS_APP_PE");
  const std::optional<std::string> apid = value_in(environment, "ALPS_APP_ID");
  if (!rank || !apid || arguments.operands.empty()) throw Error("this is srun's helper; use srun");
  assign(environment, "SLURM_PROCID", *rank);
  assign(environment, "SLURM_LOCALID", *rank);
  if (!value_in(environment, "SLURM_JOB_ID")) {
    assign(environment, "SLURM_JOB_ID", *apid);
    assign(environment, "SLURM_JOBID", *apid);
  }
  redirect_streams(arguments, environment);
  if (arguments.has("--label"))
    label_output(fmt::format("{:>{}}: ", *rank, arguments.text("--label").size()));
  if (const auto early = arguments.read("--signal", parse_early_signal))
    schedule_signal(*early, Apid(parse_integer(arguments.text("--limit-of", *apid))));
  assign(environment, "SLURM_TASK_PID", std::to_string(getpid()));
  execute(arguments.operands, environment);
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

void execute(Words words, Environment environment) {
  execvpe(words.front().c_str(), pointers_to(words).data(), pointers_to(environment).data());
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
           {"--limit-of", "APID", "Whose time limit that is for (default: its own)"}},
          run_task,
          Operands::end_options};
}

}  // namespace psched::slurm_commands

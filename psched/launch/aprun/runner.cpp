#include "psched/launch/aprun/runner.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "config/error.h"
#include "psched/launch/aprun/daemon_link.h"
#include "psched/launch/aprun/launcher.h"
#include "psched/launch/aprun/program_search.h"
#include "psched/launch/aprun/run_notes.h"
#include "psched/launch/aprun/script_file.h"
#include "psched/launch/aprun/task_setup.h"
#include "psched/launch/aprun/task_streams.h"
#include "psched/launch/aprun/worker.h"
#include "psched/launch/common/submitter_limits.h"
#include "psched/launch/common/warn.h"
#include "psched/protocol/run_directory.h"
#include "psched/protocol/runner.h"

namespace psched::launch {
namespace {

using protocol::JobSpec;
using protocol::PatternValues;
using protocol::RunnerOrder;

void set_variable(std::string_view assignment) {
  const std::size_t sign = assignment.find('=');
  if (sign == std::string_view::npos) return;
  setenv(std::string(assignment.substr(0, sign)).c_str(),
         std::string(assignment.substr(sign + 1)).c_str(), 1);
}

void set_environment(const JobSpec& spec, const RunnerOrder& order) {
  const std::string run_directory = protocol::RunDirectory::find().path();
  clearenv();
  for (const std::string& assignment : spec.environment) set_variable(assignment);
  const PatternValues& task = order.task;
  unsetenv("PSCHED_ARRAY_INDEX");
  if (task.index) set_variable(fmt::format("PSCHED_ARRAY_INDEX={}", *task.index));
  set_variable(fmt::format("PSCHED_JOB_ID={}", task.job));
  set_variable("PSCHED_JOB_NAME=" + task.name);
  set_variable("PSCHED_DIR=" + run_directory);
  for (const std::string& pattern : spec.variables) {
    const std::string assignment = expand_pattern(pattern, task);
    const bool is_empty = assignment.find('=') + 1 == assignment.size();
    is_empty ? void(unsetenv(assignment.substr(0, assignment.size() - 1).c_str()))
             : set_variable(assignment);
  }
}

// With the higher of the daemon's and the submitter's limits; see submitter_limits.h.
void become_owner(kernel::Identity owner) {
  submitter_limits = owner.limits;
  for (int resource = 0; auto& [soft, hard] : owner.limits) {
    rlimit ours{};
    getrlimit(resource++, &ours);
    soft = std::max<std::uint64_t>(soft, ours.rlim_cur);
    hard = std::max<std::uint64_t>(hard, ours.rlim_max);
  }
  kernel::become(owner);
}

// With whole lines it is the runner that writes the program's output.
void limit_own_output() {
  rlimit limit{};
  if (submitter_limits.size() <= RLIMIT_FSIZE || getrlimit(RLIMIT_FSIZE, &limit) != 0) return;
  limit.rlim_cur = std::min<rlim_t>(submitter_limits[RLIMIT_FSIZE].front(), limit.rlim_max);
  setrlimit(RLIMIT_FSIZE, &limit);
}

// Has the task wait again. It says nothing in the output, which is for the run that will follow.
int postpone(const RunnerOrder& order, int shortage) {
  DaemonLink(protocol::RunDirectory::find(), {}, order.apid, [](const protocol::FromDaemon&) {
  }).finish({.status = 1, .ending = "launch failed", .shortage = shortage});
  return 1;
}

// All that does not depend on the task.
CommandLine enter(JobSpec& spec, const RunnerOrder& order, std::optional<ScriptFile>& script) {
  if (const auto word = std::ranges::find(spec.words, protocol::kJobScript);
      !spec.script.empty() && word != spec.words.end()) {
    const std::vector<std::string>& command = script.emplace(spec.script).command();
    spec.words.insert(spec.words.erase(word), command.begin(), command.end());
  }
  umask(spec.umask);
  set_environment(spec, order);
  CommandLine line = enter_job(spec);
  if (line.role == Role::script) slurm_speaker = "slurmstepd";
  // The daemon has the same figures, and the file is for the program's own output.
  if (std::getenv("APRUN_RESOURCES") == nullptr) line.resources_to.reset();
  return line;
}

CommandLine prepare(RunnerOrder order, std::optional<ScriptFile>& script) {
  reserve_notes();
  become_owner(order.owner);
  StoredSpec stored{kernel::Descriptor(protocol::kSpecDescriptor)};
  order.task.line = stored.line(order.task.index.value_or(0));
  CommandLine line = enter(stored.spec, order, script);
  open_streams(stored.spec, order);
  for (Segment& segment : line.segments) {
    fill_in(segment, order.task);
    find_program(line, segment);
  }
  return line;
}

// If anything is wrong, the next task runs by itself, and says what.
int run_slot(const RunnerOrder& order) {
  become_owner(order.owner);
  StoredSpec stored{kernel::Descriptor(protocol::kSpecDescriptor)};
  std::optional<ScriptFile> none;
  const auto worker = [&](const Plan& plan, const protocol::ProcessLimits& limits) {
    work_in_slot(plan, limits, stored, order);
  };
  return launch(enter(stored.spec, order, none), {.placed = order.apid, .worker = worker});
}

}  // namespace

int run_task() {
  const char* text = std::getenv(protocol::kRunnerVariable);
  if (text == nullptr || fcntl(protocol::kNotesDescriptor, F_SETFD, FD_CLOEXEC) != 0)
    throw Error("only psched starts {}", protocol::kRunnerName);
  const RunnerOrder order = protocol::decode_order(text);
  if (order.is_slot) return run_slot(order);
  std::optional<ScriptFile> script;
  CommandLine line;
  try {
    line = prepare(order, script);
  } catch (const std::exception& error) {
    if (const int shortage = shortage_in(error)) return postpone(order, shortage);
    // This is the task's own failure, and it would fail again.
    note_end(order, 1, error.what());
    throw;
  }
  bool started = false;
  const auto before_start = [&](Apid /*ours*/) {
    note_start(order);
    started = true;
    limit_own_output();
  };
  const auto on_finish = [&](const protocol::Finished& report) {
    if (started) note_end(order, report.status);
  };
  try {
    return launch(std::move(line),
                  {.placed = order.apid,
                   .private_descriptors = {protocol::kNotesDescriptor,
                                           script ? script->private_descriptor() : -1},
                   .before_start = before_start,
                   .on_finish = on_finish});
  } catch (const std::exception& error) {
    if (const int shortage = started ? 0 : shortage_in(error)) return postpone(order, shortage);
    throw;
  }
}

}  // namespace psched::launch

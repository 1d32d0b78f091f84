#include "psched/launch/aprun/runner.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "config/error.h"
#include "kernel_iface/clock.h"
#include "psched/launch/aprun/job_input.h"
#include "psched/launch/aprun/launcher.h"
#include "psched/launch/aprun/program_search.h"
#include "psched/launch/aprun/task_setup.h"
#include "psched/launch/common/warn.h"
#include "psched/protocol/run_directory.h"
#include "psched/protocol/runner.h"

namespace psched::launch {
namespace {

using protocol::JobSpec;
using protocol::PatternValues;
using protocol::RunnerOrder;

bool add_note(const RunnerOrder& order, std::optional<int> status, std::string problem = {}) {
  return kernel::write_all(protocol::kNotesDescriptor,
                           protocol::encode_note({order.apid, order.task.index.value_or(0),
                                                  kernel::wall_now(), status, std::move(problem)}));
}

JobSpec read_spec() {
  const auto text = kernel::read_all(kernel::Descriptor(protocol::kSpecDescriptor).get());
  if (!text) throw_errno("cannot read the stored job");
  return protocol::decode_spec(*text);
}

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
  for (const std::string& pattern : spec.variables) set_variable(expand_pattern(pattern, task));
}

bool is_shared_by_tasks(const std::string& pattern, const PatternValues& task) {
  if (!task.index) return false;
  PatternValues next = task;
  next.index = *task.index + 1;
  next.task = Apid(number(task.task) + 1);
  return expand_pattern(pattern, task) == expand_pattern(pattern, next);
}

void redirect(int stream, const std::string& path, int flags) {
  dup2(kernel::Descriptor::open(path, flags | O_NOCTTY, 0666).get(), stream);
}

void open_streams(const JobSpec& spec, const PatternValues& task) {
  const auto write_to = [&](int stream, const std::string& pattern) {
    const bool keep = spec.append || task.earlier_runs > 0 || is_shared_by_tasks(pattern, task);
    const std::filesystem::path path = expand_pattern(pattern, task);
    // Nobody can make logs/%j before the id is known.
    std::error_code found_below;
    if (has_pattern_in_folder(pattern)) create_directories(path.parent_path(), found_below);
    redirect(stream, path, O_WRONLY | O_CREAT | O_APPEND | (keep ? 0 : O_TRUNC));
  };
  write_to(STDERR_FILENO, spec.error.empty() ? spec.output : spec.error);
  if (spec.error.empty()) {
    dup2(STDERR_FILENO, STDOUT_FILENO);
  } else {
    write_to(STDOUT_FILENO, spec.output);
  }
  open_input(spec, task);
}

// Whatever fails here is the task's own failure, and would fail again.
CommandLine prepare(const RunnerOrder& order) {
  kernel::become(order.owner);
  const JobSpec spec = read_spec();
  umask(spec.umask);
  set_environment(spec, order);
  CommandLine line = enter_job(spec);
  open_streams(spec, order.task);
  for (const Segment& segment : line.segments) find_program(line, segment);
  // The daemon has the same figures, and the file is for the program's own output.
  if (std::getenv("APRUN_RESOURCES") == nullptr) line.resources_to.reset();
  return line;
}

}  // namespace

int run_task() {
  const char* text = std::getenv(protocol::kRunnerVariable);
  if (text == nullptr || fcntl(protocol::kNotesDescriptor, F_SETFD, FD_CLOEXEC) != 0)
    throw Error("only psched starts {}", protocol::kRunnerName);
  const RunnerOrder order = protocol::decode_order(text);
  CommandLine line;
  try {
    line = prepare(order);
  } catch (const std::exception& error) {
    add_note(order, 1, error.what());
    throw;
  }
  const auto note_start = [&] {
    if (!add_note(order, std::nullopt) || fdatasync(protocol::kNotesDescriptor) != 0)
      throw_errno("cannot record the start of the job");
  };
  bool started = false;
  return launch(std::move(line), {.apid = order.apid,
                                  .notes = protocol::kNotesDescriptor,
                                  .before_start =
                                      [&] {
                                        note_start();
                                        started = true;
                                      },
                                  .on_finish =
                                      [&](const protocol::Finished& report) {
                                        if (started) add_note(order, report.status);
                                      }});
}

}  // namespace psched::launch

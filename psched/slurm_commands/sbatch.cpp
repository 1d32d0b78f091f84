// sbatch: submits a script as a detached job.
#include <unistd.h>

#include <filesystem>

#include "kernel_iface/clock.h"
#include "psched/client/queue.h"
#include "psched/launch/aprun/submit.h"
#include "psched/slurm_commands/batch_job.h"
#include "psched/slurm_commands/command.h"
#include "psched/slurm_commands/session.h"

namespace psched::slurm_commands {
namespace {

std::string read_script(const Arguments& arguments) {
  if (arguments.has("--wrap")) {
    if (!arguments.operands.empty()) throw Error("--wrap and a script cannot go together");
    return fmt::format("#!/bin/sh\n{}\n", arguments.text("--wrap"));
  }
  const std::optional<std::string> script = arguments.operands.empty()
                                                ? kernel::read_all(STDIN_FILENO)
                                                : kernel::read_file(arguments.operands.front());
  if (!script) throw_errno("cannot read the script from standard input");
  if (script->empty()) throw Error("the script is empty; name one, or give --wrap");
  if (!script->starts_with("#!"))
    throw Error("the script's first line must name its interpreter, as in #!/bin/sh");
  if (script->find("\r\n") != std::string::npos)
    throw Error("the script has DOS line ends; convert it, as with dos2unix");
  return *script;
}

void wait_for_namesakes(protocol::JobOptions& options, Session& session) {
  for (const auto& other : session.jobs({.name = options.name, .user = std::to_string(getuid())}))
    options.dependencies.push_back({protocol::After::end, {other.id}});
}

bool has_pattern_in_folder(const std::string& pattern) {
  const std::size_t slash = pattern.rfind('/');
  return slash != std::string::npos && pattern.find('%') < slash;
}

// Nobody can make logs/%j before the id is known. Tools do so just after sbatch has returned, and
// count on Slurm's being slower than they are.
void make_output_folders(Apid id, const protocol::JobSpec& spec, Session& session) {
  for (const auto& job : session.jobs({.ids = {id}, .tasks = protocol::TaskDetail::all})) {
    for (const protocol::TaskStatus& task : job.tasks) {
      for (const std::string& pattern : {spec.output, spec.error}) {
        if (!has_pattern_in_folder(pattern)) continue;
        const std::filesystem::path file = protocol::expand_pattern(
            pattern, {id, task.id, task.index, job.options.name, job.user});
        std::error_code left_to_the_task;
        create_directories((spec.directory / file).parent_path(), left_to_the_task);
      }
    }
  }
}

Apid submit_job(BatchJob job, Session& session) {
  if (job.is_singleton) wait_for_namesakes(job.options, session);
  // submit() looks for the daemon anew, and the job may have another working directory.
  setenv("PSCHED_DIR", session.directory().path().c_str(), 1);
  if (!has_pattern_in_folder(job.spec.output) && !has_pattern_in_folder(job.spec.error))
    return launch::submit(job.spec, std::move(job.options), std::move(job.details));
  const bool stays_held = std::exchange(job.options.held, true);
  const Apid id = launch::submit(job.spec, std::move(job.options), std::move(job.details));
  make_output_folders(id, job.spec, session);
  try {
    if (!stays_held) session.steer({id}, protocol::JobOrder::release);
  } catch (const client::Refusal&) {
    // It has ended already, as when its dependency cannot be met.
  }
  return id;
}

int sbatch(Arguments& arguments) {
  protocol::JobSpec here = launch::spec_from_here();
  here.script = read_script(arguments);
  add_script_defaults(arguments, here);
  Session session;
  BatchJob job = make_batch_job(arguments, std::move(here), session.host(), kernel::wall_now());
  flush_warnings(arguments);
  const Apid id = submit_job(std::move(job), session);
  if (arguments.has("--parsable")) {
    print(fmt::format("{}\n", id));
  } else if (!arguments.has("--quiet")) {
    print(fmt::format("Submitted batch job {}\n", id));
  }
  if (!arguments.has("--wait")) return 0;
  const protocol::JobEnded end = client::await_job(session.directory(), {id});
  return fatal_signal(end.state, end.status, end.ending) != 0 ? 1 : end.status;
}

}  // namespace

Command sbatch_command() {
  return {"sbatch",
          "[OPTIONS] [SCRIPT [ARGS]]\nSubmit a script, or standard input, as a job.",
          sbatch_options(),
          sbatch,
          Operands::end_options,
          255};
}

}  // namespace psched::slurm_commands

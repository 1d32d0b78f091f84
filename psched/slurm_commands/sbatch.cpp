// sbatch: submits a script as a detached job.
#include <pwd.h>
#include <unistd.h>

#include "config/text.h"
#include "kernel_iface/clock.h"
#include "psched/client/queue.h"
#include "psched/client/user_service.h"
#include "psched/launch/aprun/heralds.h"
#include "psched/launch/aprun/job_input.h"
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
  if (script->find('\r') < script->find('\n'))
    throw Error("the script's lines end in carriage returns; convert it, as with mac2unix");
  return *script;
}

void wait_for_namesakes(protocol::JobOptions& options, Session& session) {
  for (const auto& other : session.jobs({.name = options.name, .user = std::to_string(getuid())}))
    options.dependencies.push_back({protocol::After::end, {other.id}});
}

launch::Tidings tidings_of(Arguments& arguments) {
  launch::Tidings tidings;
  for (const std::string& event : arguments.list("--mail-type")) {
    if (!tidings.add_event(event) && isatty(STDERR_FILENO) != 0)
      arguments.warn_ignored("--mail-type=" + event, "psched sends mail at BEGIN, END and FAIL");
  }
  const passwd* user = getpwuid(getuid());
  tidings.addresses = arguments.text("--mail-user", user != nullptr ? user->pw_name : "");
  tidings.check();
  return tidings;
}

int sbatch(Arguments& arguments) {
  protocol::JobSpec here = launch::spec_from_here();
  here.script = read_script(arguments);
  add_script_defaults(arguments, here);
  client::keep_daemon_going(protocol::RunDirectory::find());
  Session session;
  BatchJob job = make_batch_job(arguments, std::move(here), session.host(), kernel::wall_now());
  const bool read_script_from_input = !arguments.has("--wrap") && arguments.operands.empty();
  if (!read_script_from_input && !arguments.has("--input"))
    launch::take_input(job.spec, launch::InputWanted::redirected);
  if (job.is_singleton) wait_for_namesakes(job.options, session);
  const Apid id = session.submit(std::move(job));
  if (arguments.has("--parsable")) {
    print(fmt::format("{}\n", id));
  } else if (!arguments.has("--quiet")) {
    print(fmt::format("Submitted batch job {}\n", id));
  }
  // After the id, since some tools read both streams as one. Only a person would miss the mail.
  try {
    launch::submit_heralds(id, tidings_of(arguments));
  } catch (const Error& error) {
    if (isatty(STDERR_FILENO) != 0) arguments.warn_ignored("--mail-type", error.what());
  }
  flush_warnings(arguments);
  if (isatty(STDERR_FILENO) != 0) {
    if (const auto notice = client::take_notice(session.directory()))
      kernel::write_all(STDERR_FILENO, fmt::format("sbatch: {}\n", *notice));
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

#include "program.h"

#include <utility>

namespace psched::daemon::simulation {

Program::Program(Agenda& agenda, FakeKernel& kernel, pid_t its_aprun, Script its_script)
    : aprun(its_aprun),
      script(its_script),
      agenda_(agenda),
      kernel_(kernel),
      thread_(agenda, 5ms, [this] { return !is_frozen(); }) {}

void Program::live_in(pid_t process) {
  pid = process;
  stopped_by.reset();
  thread_.clear();
  post([this] { step(); });
}

void Program::post(Task task) {
  thread_.post([this, task = std::move(task)] {
    if (is_alive()) task();
  });
}

bool Program::is_frozen() const {
  for (const auto& [name, group] : kernel_.groups) {
    if (group.frozen && std::ranges::count(group.members, pid) > 0) return is_alive();
  }
  return false;
}

void Program::step() {
  if (!kernel_.processes.contains(aprun)) return exit(128 + SIGKILL);
  for (const int signal : std::exchange(kernel_.processes.at(pid).signals, {})) {
    if (signal == SIGINT || (signal == SIGTERM && !script.ignores_sigterm))
      return exit(128 + signal);
  }
  if (started && --script.steps == 0) return exit(script.status);
  agenda_.after(10ms + agenda_.dice.up_to(20ms), [this, then = pid] {
    if (then == pid) post([this] { step(); });
  });
}

void Program::exit(int with) {
  agenda_.trace("the program of {} exits with {}", script.id, with);
  status = with;
  kernel_.end(pid);
}

}  // namespace psched::daemon::simulation

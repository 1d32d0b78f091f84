// A shepherd and its PEs, as one process. It gets on only while its cgroup is thawed.
#pragma once

#include "agenda.h"
#include "fake_kernel.h"

namespace psched::daemon::simulation {

// Also what an image holds of a program.
struct Script {
  unsigned steps = 1;  // That are left, of some milliseconds each.
  int status = 0;
  bool ignores_sigterm = false;
  Apid id{};  // Of its task, or else of its application.
};

class Program {
 public:
  Program(Agenda& agenda, FakeKernel& kernel, pid_t its_aprun, Script its_script);

  // As that process: a new shepherd, or one that has been restored.
  void live_in(pid_t process);
  // Runs `task` when the program next gets some CPU time.
  void post(Task task);
  bool is_alive() const { return kernel_.processes.contains(pid); }

  const pid_t aprun;
  Script script;
  pid_t pid = 0;
  bool started = false;
  std::optional<int> status;  // None if it was killed.
  // While a checkpoint stops it: the psched_criu that does that.
  std::optional<pid_t> stopped_by;

 private:
  bool is_frozen() const;
  void step();
  void exit(int with);

  Agenda& agenda_;
  FakeKernel& kernel_;
  Thread thread_;
};

}  // namespace psched::daemon::simulation

// libcuda.so.1's checkpoint calls. As with the real one, the target does the work, so a call on one
// that is frozen hangs.
#include <thread>

#include "folder.h"

namespace {

using stand_in::Process;

constexpr int kInvalidValue = 1;
constexpr int kIllegalState = 401;

int change(const char* name, int pid, int from, int to) {
  const std::string id = std::to_string(pid);
  if (const int status = stand_in::failure_of(name); status != 0) return status;
  if (Process(id).state != from) return kIllegalState;
  std::ofstream(stand_in::file("asked." + id)) << to << '\n';
  while (Process(id).state == from) std::this_thread::sleep_for(std::chrono::milliseconds(2));
  return Process(id).state == to ? 0 : kInvalidValue;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): they are NVIDIA's names.
extern "C" {

int cuInit(unsigned /*flags*/) { return 0; }

int cuCheckpointProcessGetState(int pid, int* state) {
  *state = Process(std::to_string(pid)).state;
  return *state < 0 ? kInvalidValue : stand_in::failure_of("GetState");
}

int cuCheckpointProcessLock(int pid, void* /*arguments*/) {
  return change("Lock", pid, Process::running, Process::locked);
}

int cuCheckpointProcessCheckpoint(int pid, void* /*arguments*/) {
  return change("Checkpoint", pid, Process::locked, Process::checkpointed);
}

int cuCheckpointProcessRestore(int pid, void* /*arguments*/) {
  return change("Restore", pid, Process::checkpointed, Process::locked);
}

int cuCheckpointProcessUnlock(int pid, void* /*arguments*/) {
  return change("Unlock", pid, Process::locked, Process::running);
}
}
// NOLINTEND(readability-identifier-naming)

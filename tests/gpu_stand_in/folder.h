// The made-up machine is a folder of small files, $GPU_STAND_IN:
//
//   gpus        a line for each card or MIG instance; see Device
//   procs/PID   "UUID BYTES PERCENT STATE", which a process that computes keeps for itself
//   hang        while it is there, NVML's calls do not return
//   fail.NAME   the status that the function or the GPU of that name gives
//   xid         "UUID XID", an event that has yet to be taken
#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>

namespace stand_in {

inline std::filesystem::path file(const std::string& name) {
  const char* folder = std::getenv("GPU_STAND_IN");
  return std::filesystem::path(folder != nullptr ? folder : "/nonexistent") / name;
}

inline int failure_of(const std::string& name) {
  int status = 0;
  std::ifstream(file("fail." + name)) >> status;
  return status;
}

struct Process {
  enum State : unsigned char { running, locked, checkpointed };

  explicit Process(const std::string& pid) {
    std::ifstream(file("procs/" + pid)) >> uuid >> bytes >> percent >> state;
    if (!std::filesystem::exists("/proc/" + pid + "/exe") && pid.size() < 9) state = -1;
  }

  std::string uuid;
  unsigned long long bytes = 0;
  unsigned percent = 0;
  int state = -1;  // Negative if there is no such process. A pid of nine digits is a container's.
};

}  // namespace stand_in

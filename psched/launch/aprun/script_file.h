// A run's copy of its job's script. It is a real file, since scripts copy, hash and run their $0.
#pragma once

#include <string>
#include <vector>

#include "kernel_iface/descriptor.h"
#include "psched/launch/aprun/helper_process.h"

namespace psched::launch {

class ScriptFile {
 public:
  // It lasts as long as this does, even if we are killed.
  explicit ScriptFile(const std::string& script);

  // The interpreter is named, as the kernel would name it: /tmp may be mounted noexec.
  const std::vector<std::string>& command() const { return command_; }
  int private_descriptor() const { return janitor_.socket(); }

 private:
  std::string folder_;
  HelperProcess janitor_;
  kernel::Descriptor file_;  // The shepherd inherits it, so that a checkpoint saves the file.
  std::vector<std::string> command_;
};

}  // namespace psched::launch

// Gives each of srun's tasks its own copy of srun's standard input.
#pragma once

#include <vector>

#include "kernel_iface/descriptor.h"

namespace psched::slurm_commands {

// Whether it is a file or a pipe. A terminal is for one task alone.
bool input_can_be_copied();

class InputCopier {
 public:
  explicit InputCopier(unsigned tasks);

  std::vector<int> read_ends() const;
  std::vector<int> own_descriptors() const;
  // Once the shepherd has the read ends. It copies on a thread, which the process does not wait
  // for.
  void start();

 private:
  kernel::Descriptor source_;
  std::vector<kernel::Pipe> pipes_;
};

}  // namespace psched::slurm_commands

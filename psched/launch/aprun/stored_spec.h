// A job's spec as the daemon keeps it: a line of JSON, and under --each a table of where each line
// of the list begins, and then those lines. So a task finds its own without reading the others.
#pragma once

#include <span>
#include <string>

#include "kernel_iface/descriptor.h"
#include "psched/protocol/job_spec.h"

namespace psched::launch {

// What follows the JSON.
std::string encode_lines(std::span<const std::string> lines);

class StoredSpec {
 public:
  explicit StoredSpec(kernel::Descriptor file);

  int fd() const { return file_.get(); }
  // None without --each.
  std::optional<std::string> line(protocol::TaskIndex index) const;

  protocol::JobSpec spec;

 private:
  std::string read_at(std::size_t offset, std::size_t most) const;

  kernel::Descriptor file_;
  std::size_t table_ = 0;
};

}  // namespace psched::launch

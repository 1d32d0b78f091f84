// One job of a trace in the Standard Workload Format.
#pragma once

#include <fmt/format.h>

#include <string>

namespace psched::sim {

inline std::string swf_line(int id, int submit, int run, int cpus, int estimate = -1) {
  return fmt::format("{} {} -1 {} {} -1 -1 -1 {} -1 1 7 1 -1 -1 -1 -1 -1\n", id, submit, run, cpus,
                     estimate);
}

}  // namespace psched::sim

// The jobs of a trace, whatever its format.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/units.h"

namespace psched::sim {

struct Job {
  std::string id;
  std::string user;
  Duration submitted{};  // From the first job's submission.
  Duration run{};        // With its CPUs to itself.
  std::optional<Duration> estimate;
  unsigned cpus = 0;
  bool malleable = false;
  // These two if the trace says.
  std::optional<Bytes> memory_per_cpu;
  std::string program;

  // The array that it is a task of, if any. sacct names a task as in 123_4.
  std::string array() const {
    return id.find('_') == std::string::npos ? "" : id.substr(0, id.find('_'));
  }
  bool operator==(const Job&) const = default;
};

struct Workload {
  std::vector<Job> jobs;                    // In the order of their submission.
  std::map<std::string, unsigned> skipped;  // By reason.
  // These two if the trace says.
  unsigned machine_cpus = 0;
  std::optional<Bytes> memory_per_cpu;
  bool counts_gpus = false;  // Its processors are GPUs.

  // Skips a job with no run time or no width, and raises an estimate to the run time.
  void add(Job job);
  void skip_wider_than(unsigned cpus);
  unsigned skipped_count() const;
};

// The Standard Workload Format, sacct's output, or `psview --history` as JSON or CSV, told apart by
// their content. A bad line throws "NAME:LINE: ...".
Workload parse_workload(std::string_view content, const std::string& name);

// A plain or gzipped file; "-" is standard input. It refuses more than 512 MB.
std::string read_unpacked(const std::string& path);
Workload read_workload(const std::string& path);

}  // namespace psched::sim

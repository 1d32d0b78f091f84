#include "psched/sim/workload.h"

#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <memory>

#include "config/error.h"
#include "config/text.h"
#include "psched/sim/formats.h"

namespace psched::sim {
namespace {

// zlib passes a file that is not compressed through as it is.
std::string read_unpacked(const std::string& path) {
  constexpr unsigned kChunk = 1U << 20;
  const std::unique_ptr<gzFile_s, decltype(&gzclose)> file(
      path == "-" ? gzdopen(dup(STDIN_FILENO), "rb") : gzopen(path.c_str(), "rb"), &gzclose);
  if (!file) throw_errno("cannot open {}", printable(path));
  std::string content;
  for (int got = 1; got > 0;) {
    const std::size_t size = content.size();
    content.resize(size + kChunk);
    got = gzread(file.get(), content.data() + size, kChunk);
    content.resize(size + std::max(got, 0));
  }
  int status = Z_OK;
  gzerror(file.get(), &status);
  if (status == Z_ERRNO) throw_errno("cannot read {}", printable(path));
  if (status != Z_OK)
    throw Error("{} is a damaged or cut-off gzip file; get it again", printable(path));
  return content;
}

}  // namespace

void Workload::add(Job job) {
  if (job.run <= Duration::zero()) {
    ++skipped["no run time"];
  } else if (job.cpus == 0) {
    ++skipped["no width"];
  } else {
    if (job.estimate) job.estimate = std::max(*job.estimate, job.run);
    jobs.push_back(std::move(job));
  }
}

void Workload::skip_wider_than(unsigned cpus) {
  const auto erased = std::erase_if(jobs, [&](const Job& job) { return job.cpus > cpus; });
  if (erased > 0) skipped["wider than the machine"] += static_cast<unsigned>(erased);
}

unsigned Workload::skipped_count() const {
  unsigned count = 0;
  for (const auto& [reason, jobs_skipped] : skipped) count += jobs_skipped;
  return count;
}

Workload parse_workload(std::string_view content, const std::string& name) {
  const std::string text = as_plain_utf8(content);
  Workload workload = trim(text).starts_with('{') ? parse_history_json(text, name)
                      : has_column_names(text)    ? parse_table(text, name)
                                                  : parse_swf(text, name);
  std::ranges::stable_sort(workload.jobs, {}, &Job::submitted);
  const Duration first = workload.jobs.empty() ? Duration{} : workload.jobs.front().submitted;
  for (Job& job : workload.jobs) job.submitted -= first;
  return workload;
}

Workload read_workload(const std::string& path) {
  return parse_workload(read_unpacked(path), path == "-" ? "standard input" : printable(path));
}

}  // namespace psched::sim

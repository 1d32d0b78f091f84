#include "psched/sim/traces/workload.h"

#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <memory>

#include "config/error.h"
#include "config/spelling.h"
#include "config/text.h"
#include "psched/sim/traces/formats.h"
#include "psched/sim/traces/heading.h"

namespace psched::sim {
namespace {

constexpr Bytes kLargestTrace = 512 * kMiB;

// zlib passes a file that is not compressed through as it is.
// The first line that is not a title or a comment tells the format.
Workload parse_by_content(std::string_view text, const std::string& name) {
  constexpr int kLinesSearched = 1000;
  std::optional<std::string_view> json;
  std::optional<std::string> fault;
  std::string_view first;
  bool table = false;
  bool swf = false;
  int lines = 0;
  each_line(text, name, [&](std::string_view whole) {
    const std::string_view line = trim(whole);
    if (line.starts_with(';') || line.starts_with('#')) return true;
    if (lines++ == 0) first = line;
    if (line.starts_with('{')) {
      json = text.substr(line.data() - text.data());
    } else if (const auto heading = Heading::in(line)) {
      fault = heading->fault();
      table = !fault;
    } else {
      // The rows under a heading that lacks a column may be mostly numbers too.
      constexpr std::size_t kSwfWords = 18;
      swf = is_swf_job(line) && (!fault || split_blanks(line).size() >= kSwfWords);
    }
    return !json && !table && !swf && lines < kLinesSearched;
  });
  if (json) return parse_history_json(*json, name);
  if (table) return parse_table(text, name);
  if (swf || lines == 0) return parse_swf(text, name);
  if (fault) throw Error("{}: {}", name, *fault);
  throw Error(
      "{} starts with '{}', and has neither column names nor the 18 numbers of the Standard "
      "Workload Format; write the file with {}",
      name, excerpt(first), kGoodSacct);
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
  std::string text = as_plain_utf8(content, name);
  for (std::size_t at = 0; (at = text.find(kNoBreakSpace, at)) != std::string::npos;)
    text.replace(at, kNoBreakSpace.size(), "  ");
  Workload workload = parse_by_content(text, name);
  std::ranges::stable_sort(workload.jobs, {}, &Job::submitted);
  const Duration first = workload.jobs.empty() ? Duration{} : workload.jobs.front().submitted;
  for (Job& job : workload.jobs) job.submitted -= first;
  return workload;
}

std::string read_unpacked(const std::string& path) {
  constexpr unsigned kChunk = 1U << 20;
  const std::unique_ptr<gzFile_s, decltype(&gzclose)> file(
      path == "-" ? gzdopen(dup(STDIN_FILENO), "rb") : gzopen(path.c_str(), "rb"), &gzclose);
  if (!file) throw_errno("cannot open {}", printable(path));
  std::string content;
  std::string chunk(kChunk, 0);
  // After every read, since zlib 1.3.2 forgets at the next that the file was cut off.
  for (int status = Z_OK;;) {
    const int got = gzread(file.get(), chunk.data(), kChunk);
    gzerror(file.get(), &status);
    if (status == Z_ERRNO) throw_errno("cannot read {}", printable(path));
    if (status != Z_OK)
      throw Error("{} is a damaged or cut-off gzip file; get it again", printable(path));
    if (got <= 0) return content;
    const std::string_view fresh(chunk.data(), got);
    // A history in JSON is one line, but of many objects.
    if (got == kChunk && fresh.find_first_of("\r\n{") == std::string_view::npos) {
      throw Error("{} has a line of over {}, so it is not a trace", printable(path),
                  describe_size(kChunk));
    }
    if (content.size() + fresh.size() > kLargestTrace) {
      throw Error(
          "{} holds over {} of text; replay a shorter period, or write fewer columns with {}",
          printable(path), describe_size(kLargestTrace), kGoodSacct);
    }
    content += fresh;
  }
}

Workload read_workload(const std::string& path) {
  return parse_workload(read_unpacked(path), path == "-" ? "standard input" : printable(path));
}

}  // namespace psched::sim

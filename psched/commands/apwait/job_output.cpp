#include "psched/commands/apwait/job_output.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "config/error.h"
#include "kernel_iface/descriptor.h"

namespace psched::commands {
namespace {

protocol::PatternValues values_of(const protocol::JobStatus& job, protocol::TaskIndex index) {
  protocol::PatternValues values{
      .job = job.id, .task = job.id, .name = job.options.name, .user = job.user};
  if (job.options.array.empty()) return values;
  const std::vector<protocol::TaskIndex> all = indices_of({job, {}});
  values.index = index;
  values.task = Apid(number(job.id) + 1 + (std::ranges::lower_bound(all, index) - all.begin()));
  return values;
}

bool is_older(const struct stat& file, WallTime when) {
  // Files are stamped by a clock that lags by up to a tick.
  constexpr auto kLag = std::chrono::milliseconds(20);
  const WallTime changed(std::chrono::seconds(file.st_mtim.tv_sec) +
                         Duration(file.st_mtim.tv_nsec / 1000));
  return changed + kLag < when;
}

}  // namespace

JobOutput::JobOutput(const FoundJob& found, const std::string& stream)
    : submitted_(found.job.submitted) {
  std::map<std::string, std::string> details = found.job.details;
  if (!details.contains("output")) {
    throw Error("only its owner may follow the output of job {}; wait without --follow",
                found.job.id);
  }
  directory_ = details["directory"];
  if (stream == "output" || details[stream] != details["output"]) pattern_ = details[stream];
  if (details.contains("lines") && protocol::has_placeholder(pattern_))
    throw Error("the {} files of job {} are named by its list; follow one with tail -f", stream,
                found.job.id);
  const std::vector<protocol::TaskIndex> indices = indices_of(found);
  values_ = values_of(found.job, indices.front());
  if (path_of(values_) != path_of(values_of(found.job, indices.back()))) {
    throw Error("each task of job {0} has its own {1} file; name one task, as in {0}_{2}",
                found.job.id, stream, indices.front());
  }
}

std::string JobOutput::path_of(const protocol::PatternValues& values) const {
  const std::string path = protocol::expand_pattern(pattern_, values);
  return path.starts_with('/') ? path : directory_ + '/' + path;
}

void JobOutput::copy(const std::function<void(std::string_view)>& write, bool has_run) {
  if (pattern_.empty()) return;
  // With %r each run has a file. Once the next is there, this one is complete.
  while (true) {
    protocol::PatternValues next = values_;
    ++next.earlier_runs;
    struct stat file {};
    const bool has_next = path_of(next) != path_of(values_) &&
                          stat(path_of(next).c_str(), &file) == 0 && !is_older(file, submitted_);
    copy_file(write, has_run);
    if (!has_next) return;
    values_ = next;
  }
}

void JobOutput::copy_file(const std::function<void(std::string_view)>& write, bool has_run) {
  const std::string path = path_of(values_);
  struct stat file {};
  if (stat(path.c_str(), &file) != 0) {
    if (errno == ENOENT) return;
    throw_errno("cannot read {}", path);
  }
  // Reading a pipe or a device would take the output from its reader.
  if (!S_ISREG(file.st_mode) || (!has_run && is_older(file, submitted_))) return;
  if (std::exchange(inode_, file.st_ino) != file.st_ino || file.st_size < copied_) copied_ = 0;
  if (file.st_size == copied_) return;
  const auto opened = kernel::Descriptor::open(path, O_RDONLY | O_NONBLOCK);
  std::array<char, 65536> block;
  while (copied_ < file.st_size) {
    const ssize_t got = pread(opened.get(), block.data(), block.size(), copied_);
    if (got < 0) throw_errno("cannot read {}", path);
    if (got == 0) return;
    write({block.data(), static_cast<std::size_t>(got)});
    copied_ += got;
  }
}

}  // namespace psched::commands

#include "psched/launch/aprun/task_streams.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>

#include "config/error.h"
#include "kernel_iface/descriptor.h"
#include "psched/launch/aprun/job_input.h"
#include "psched/launch/aprun/task_setup.h"

namespace psched::launch {
namespace {

bool is_shared_by_tasks(const std::string& pattern, const protocol::PatternValues& task) {
  if (!task.index) return false;
  protocol::PatternValues next = task;
  next.index = *task.index + 1;
  next.task = Apid(number(task.task) + 1);
  next.is_last = false;
  if (next.line) next.line = "next/" + *next.line + "/next";
  return expand_pattern(pattern, task) == expand_pattern(pattern, next);
}

bool is_named_by_id(const std::string& pattern, const protocol::PatternValues& task) {
  protocol::PatternValues other = task;
  other.job = other.task = {};
  return expand_pattern(pattern, task) != expand_pattern(pattern, other);
}

// As psched-7.earlier-1.out. Whoever has it open writes on. If it cannot be moved, it is added to.
void set_aside(const std::filesystem::path& path) {
  for (unsigned count = 1;; ++count) {
    std::filesystem::path aside = path;
    aside.replace_extension(fmt::format(".earlier-{}{}", count, path.extension().string()));
    // NFS has no RENAME_NOREPLACE.
    if (kernel::Descriptor(open(aside.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600))) {
      if (std::rename(path.c_str(), aside.c_str()) != 0) unlink(aside.c_str());
      return;
    }
    if (errno != EEXIST) return;
  }
}

// Makes way for a task's output, and returns the flags to open it with.
int prepare_output(const std::string& pattern, const protocol::JobSpec& spec,
                   const protocol::RunnerOrder& order) {
  constexpr int kAppend = O_WRONLY | O_CREAT | O_APPEND;
  const protocol::PatternValues& task = order.task;
  const std::filesystem::path path = expand_pattern(pattern, task);
  // Nobody can make logs/%j before the id is known.
  if (has_pattern_in_folder(pattern) && path.has_parent_path())
    create_directories(path.parent_path());
  if (spec.append || task.earlier_runs > 0 || is_shared_by_tasks(pattern, task)) return kAppend;
  if (!is_named_by_id(pattern, task)) return kAppend | O_TRUNC;
  // Another host's daemon, or one whose files are lost, has given a job the same id. But an empty
  // file may be left from an attempt to start this task, unless this is the first.
  if (struct stat file{}; lstat(path.c_str(), &file) == 0 && S_ISREG(file.st_mode) &&
                          (file.st_size > 0 || order.apid == task.task)) {
    set_aside(path);
  }
  return kAppend;
}

// Task after task would otherwise start, and lose its output.
void require_room(int fd, const std::string& path) {
  struct stat file {};
  struct statvfs disk {};
  if (fstat(fd, &file) != 0 || !S_ISREG(file.st_mode) || fstatvfs(fd, &disk) != 0) return;
  if (disk.f_blocks == 0 || (geteuid() == 0 ? disk.f_bfree : disk.f_bavail) > 0) return;
  errno = ENOSPC;
  throw_errno("cannot write {}", path);
}

void redirect(int stream, const std::string& path, int flags) {
  const auto file = kernel::Descriptor::open(path, flags | O_NOCTTY, 0666);
  require_room(file.get(), path);
  dup2(file.get(), stream);
}

// The program would get through us a device that it may not open itself.
void refuse_devices() {
  constexpr unsigned kMajorOfNull = 1;  // And of /dev/zero and /dev/urandom.
  bool found = false;
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    struct stat file {};
    fstat(stream, &file);
    if (S_ISBLK(file.st_mode) || (S_ISCHR(file.st_mode) && major(file.st_rdev) != kMajorOfNull)) {
      redirect(stream, "/dev/null", O_RDWR);
      found = true;
    }
  }
  if (found) {
    throw Error(
        "its input or output is a device, and its submitter has device rules; have the program "
        "open the device, as with sh -c");
  }
}

}  // namespace

void open_streams(const protocol::JobSpec& spec, const protocol::RunnerOrder& order) {
  const auto path_of = [&](const std::string& name) { return expand_pattern(name, order.task); };
  // Both before either is opened: two patterns may name one file.
  const int output_flags = prepare_output(spec.output, spec, order);
  if (spec.error.empty()) {
    redirect(STDERR_FILENO, path_of(spec.output), output_flags);
    dup2(STDERR_FILENO, STDOUT_FILENO);
  } else {
    redirect(STDERR_FILENO, path_of(spec.error), prepare_output(spec.error, spec, order));
    redirect(STDOUT_FILENO, path_of(spec.output), output_flags);
  }
  open_input(spec, order.task);
  if (order.has_device_rules) refuse_devices();
}

}  // namespace psched::launch

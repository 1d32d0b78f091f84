#include "psched/launch/aprun/run_notes.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>

#include "config/error.h"
#include "kernel_iface/clock.h"
#include "kernel_iface/descriptor.h"

namespace psched::launch {
namespace {

using protocol::kNotesDescriptor;

// The notes are those of a whole array, so one task's limit on file size is not for them.
bool add_note(const protocol::RunnerOrder& order, std::optional<int> status, std::string problem) {
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit most{usual.rlim_max, usual.rlim_max};
  setrlimit(RLIMIT_FSIZE, &most);
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  const bool written = kernel::write_all(
      kNotesDescriptor, protocol::encode_note({order.apid, order.task.index.value_or(0),
                                               kernel::wall_now(), status, std::move(problem)}));
  std::ignore = std::signal(SIGXFSZ, handler);
  setrlimit(RLIMIT_FSIZE, &usual);
  return written;
}

}  // namespace

bool add_unsynced(const protocol::RunNote& note) {
  return kernel::write_all(kNotesDescriptor, protocol::encode_note(note));
}

void reserve_notes(Bytes room) {
  const off_t size = lseek(kNotesDescriptor, 0, SEEK_END);
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  const bool reserved =
      fallocate(kNotesDescriptor, FALLOC_FL_KEEP_SIZE, size, static_cast<off_t>(room)) == 0;
  std::ignore = std::signal(SIGXFSZ, handler);
  if (!reserved && (errno == ENOSPC || errno == EDQUOT || errno == EROFS))
    throw_errno("cannot record the start of the job");
}

void note_start(const protocol::RunnerOrder& order) {
  if (add_note(order, std::nullopt, {}) && fdatasync(kNotesDescriptor) == 0) return;
  const int cause = errno;
  // The first note may be read all the same.
  add_note(order, std::nullopt, std::generic_category().message(cause));
  errno = cause;
  throw_errno("cannot record the start of the job");
}

void note_end(const protocol::RunnerOrder& order, int status, std::string problem) {
  add_note(order, status, std::move(problem));
}

}  // namespace psched::launch

#include "psched/daemon/jobs/growing_file.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "config/error.h"
#include "config/units.h"
#include "kernel_iface/descriptor.h"
#include "kernel_iface/ownership.h"
#include "psched/daemon/storage/durable.h"

namespace psched::daemon {

std::string GrowingFile::part(unsigned number) const {
  return number == 0 ? path_ : fmt::format("{}.{}", path_, number);
}

unsigned GrowingFile::count_parts() const {
  unsigned count = 1;
  while (access(part(count).c_str(), F_OK) == 0) ++count;
  return count;
}

// The other half is for the runners that still have that part open.
std::string GrowingFile::end() const {
  const unsigned count = count_parts();
  std::string last = part(count - 1);
  rlimit limit{};
  struct stat file {};
  if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || stat(last.c_str(), &file) != 0 ||
      static_cast<rlim_t>(file.st_size) <= limit.rlim_cur / 2) {
    return last;
  }
  write_to(last, O_APPEND, "", true);
  write_to(part(count), O_CREAT, "", false);
  sync_folder(std::filesystem::path(path_).parent_path());
  return part(count);
}

Bytes GrowingFile::size() const {
  std::error_code missing;
  const Bytes size = std::filesystem::file_size(path_, missing);
  return missing ? 0 : size;
}

std::string GrowingFile::read(Bytes from) const {
  std::string content;
  for (unsigned number = 0, count = count_parts(); number < count; ++number) {
    if (const auto why = kernel::foreign_writer(part(number))) throw Error("{}", *why);
    const auto file = kernel::Descriptor::open(part(number), O_RDONLY);
    lseek(file.get(), static_cast<off_t>(number == 0 ? from : 0), SEEK_SET);
    const auto text = kernel::read_all(file.get());
    if (!text) throw_errno("cannot read {}", part(number));
    content += *text;
  }
  return content;
}

void GrowingFile::remove() const {
  // The first goes first, so that a crash cannot leave a beginning that passes for the whole.
  for (unsigned number = 0, count = count_parts(); number < count; ++number)
    unlink(part(number).c_str());
}

}  // namespace psched::daemon

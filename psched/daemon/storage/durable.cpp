#include "psched/daemon/storage/durable.h"

#include <fcntl.h>
#include <unistd.h>

#include "config/error.h"
#include "kernel_iface/descriptor.h"

namespace psched::daemon {

void write_to(const std::string& path, int flags, std::string_view text, bool sync) {
  const auto file = kernel::Descriptor::open(path, flags | O_WRONLY | O_NOFOLLOW);
  if (!kernel::write_all(file.get(), text) || (sync && fsync(file.get()) != 0))
    throw_errno("cannot write {}", path);
}

void sync_folder(const std::string& path) {
  if (fsync(kernel::Descriptor::open(path, O_RDONLY | O_DIRECTORY).get()) != 0)
    throw_errno("cannot write {}", path);
}

}  // namespace psched::daemon

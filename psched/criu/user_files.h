// The application's files, which are opened only as its owner. Two kinds are copied into its image:
//   shared memory in /dev/shm, and a job's script, which would be gone by its restart; and
//   programs and libraries, so that it survives their being upgraded or rebuilt.
#pragma once

#include <string>

#include "kernel_iface/descriptor.h"
#include "psched/criu/file_table.h"

namespace psched::criu {

class UserFiles {
 public:
  UserFiles(std::string image, kernel::Identity owner)
      : image_(std::move(image)), owner_(std::move(owner)) {}

  static bool is_transient(const NamedFile& file);

  // As the application had it, at the same offset.
  kernel::Descriptor open(const NamedFile& file) const;

  // For a dump. Both throw rather than take more than `room`. A copy that the `previous` image has
  // is shared with it.
  void save_transient(const NamedFile& file, Bytes room) const;
  FileStamp save_mapped(const NamedFile& file, const std::string& previous, Bytes room) const;
  // The image takes what the application has written for done, so a power cut must not lose that.
  void write_out(const NamedFile& file) const;

  // For a restore.
  void restore_transient(const NamedFile& file) const;
  // The file if it is unchanged, or else a nameless copy of what it was, which is made in
  // `scratch`.
  kernel::Descriptor open_mapped(const NamedFile& file, const FileStamp& stamp,
                                 const std::string& scratch) const;

 private:
  std::string image_;
  kernel::Identity owner_;
};

// The error for an image that would be too large.
[[noreturn]] void refuse_for_room(Bytes needed, Bytes room);

}  // namespace psched::criu

// The files in a CRIU image. Left to itself, CRIU would open each by its path, as root, and refuse
// any that has grown. So a restore runs on an edited table, in which every file is a descriptor
// that we have opened as the application's owner.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "psched/criu/manifest.h"
#include "psched/criu/protobuf.h"

namespace psched::criu {

using FileId = std::uint32_t;

// A file that has a path, and that some process has open, has mapped, or works in.
struct NamedFile {
  FileId id = 0;
  std::string path;
  int flags = 0;
  off_t offset = 0;
  bool mapped = false;
  bool written_through_map = false;
};

class FileTable {
 public:
  // Throws if the image has a kind of file that root must not rebuild.
  FileTable(std::string image, const std::vector<Stream>& streams);

  const std::vector<NamedFile>& named() const { return named_; }
  // In the edited table. For a stream of kind `file`, one of named() too.
  FileId id_of_stream(std::size_t stream) const { return stream_ids_.at(stream); }
  // What --inherit-fd must call it, in a table that is written to `folder`.
  static std::string key(const std::string& folder, FileId id);

  // Makes an image of `folder`, which is empty: the edited files, and links to the rest. CRIU
  // rebuilds deleted files there too.
  void write(const std::string& folder) const;

 private:
  void read_processes();
  void redirect(const std::vector<Stream>& streams);
  void read_files(const std::vector<Stream>& streams);

  std::string image_;
  ImageFile files_;
  std::map<std::string, ImageFile> descriptors_;  // By the name of each table's file.
  std::map<pid_t, std::string> table_of_;
  std::set<FileId> used_;
  std::set<FileId> mapped_;
  std::set<FileId> written_through_map_;
  std::set<FileId> replaced_;  // By streams.
  std::vector<FileId> stream_ids_;
  std::vector<NamedFile> named_;
};

}  // namespace psched::criu

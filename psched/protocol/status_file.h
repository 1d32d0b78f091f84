// Publishes a value in a file that readers map read-only and never lock. The file holds two copies
// and a counter that says which is whole, so a writer that dies midway leaves the last one.
#pragma once

#include <memory>
#include <string>

#include "gang/api/capacity.h"
#include "gang/api/snapshot.h"

namespace psched::protocol {

// T is gang::Snapshot or gang::Capacity.
template <class T>
class StatusWriter {
 public:
  // Replaces any file at `path`, in one step, with one that holds `first`. If the file is to lie
  // `elsewhere`, `path` becomes a link to it.
  StatusWriter(const std::string& path, const T& first, const std::string& elsewhere = {});
  ~StatusWriter();

  void publish(const T& value);

 private:
  class File;
  std::unique_ptr<File> file_;
};

template <class T>
class StatusReader {
 public:
  // Throws Error if there is no such file, or it is of another release.
  explicit StatusReader(std::string path);
  ~StatusReader();

  // The newest whole value. It is decoded only if it has changed, and a restarted daemon's file is
  // followed. The reference holds until the next call.
  const T& read();
  // Whether the writer of what read() last returned was dead by then.
  bool stale() const;

 private:
  class File;
  std::unique_ptr<File> file_;
};

}  // namespace psched::protocol

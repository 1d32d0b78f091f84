// A file that is only added to. A daemon without root cannot shed the limit on file size of the
// command that started it, so near that limit the file goes on in PATH.1, PATH.2 and so on.
#pragma once

#include <string>

#include "config/units.h"

namespace psched::daemon {

class GrowingFile {
 public:
  explicit GrowingFile(std::string path) : path_(std::move(path)) {}

  // The part to add to, which it makes if the last is half full.
  std::string end() const;
  Bytes size() const;  // Of the first part, as `from` is.
  // Throws if the first part is missing.
  std::string read(Bytes from = 0) const;
  void remove() const;

 private:
  std::string part(unsigned number) const;
  unsigned count_parts() const;

  std::string path_;
};

}  // namespace psched::daemon

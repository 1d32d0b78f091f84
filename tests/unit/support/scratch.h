// A directory that lasts as long as the test.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>
#include <tuple>

namespace psched {

class Scratch {
 public:
  Scratch() { std::ignore = mkdtemp(path_.data()); }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { std::filesystem::remove_all(path_); }

  std::string file(const std::string& name) const { return path_ + '/' + name; }

 private:
  std::string path_ = "/tmp/psched-test.XXXXXX";
};

}  // namespace psched

// Keeps one status file up to date. When the run directory's disk is full it moves the file to the
// spare directory, and if that fails too it takes the file away: old news must not pass for fresh.
#pragma once

#include <unistd.h>

#include <memory>
#include <string>

#include "psched/daemon/runtime/log.h"
#include "psched/daemon/storage/spare_directory.h"
#include "psched/protocol/status_file.h"

namespace psched::daemon {

template <class T>
class StatusFile {
 public:
  StatusFile(std::string path, const SpareDirectory& spare)
      : path_(std::move(path)), spare_(spare) {}

  void publish(const T& value) {
    std::string failure;
    const auto attempt = [&failure](const auto& step) {
      try {
        step();
        return true;
      } catch (const std::exception& error) {
        failure = error.what();
        return false;
      }
    };
    const bool had_writer = writer_ != nullptr;
    if (had_writer ? attempt([&] { writer_->publish(value); })
                   : attempt([&] { open(value, ""); })) {
      return;
    }
    if (attempt([&] { open(value, spare_.path() + name()); })) return;
    writer_.reset();
    if (had_writer) log::error("{}; psview and apstat have no status until there is room", failure);
  }

 private:
  std::string name() const { return path_.substr(path_.rfind('/')); }

  void open(const T& value, const std::string& elsewhere) {
    writer_ = std::make_unique<protocol::StatusWriter<T>>(path_, value, elsewhere);
    // A daemon that was killed may have left one.
    const auto spare = spare_.existing();
    if (spare && elsewhere.empty()) unlink((*spare + name()).c_str());
  }

  std::string path_;
  const SpareDirectory& spare_;
  std::unique_ptr<protocol::StatusWriter<T>> writer_;
};

}  // namespace psched::daemon

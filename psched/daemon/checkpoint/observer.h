// Whoever wants to hear how a checkpoint or a restart goes.
#pragma once

#include <algorithm>
#include <functional>
#include <string>

#include "config/spelling.h"
#include "psched/protocol/checkpoint.h"

namespace psched::daemon {

struct Observer {
  std::function<void(const std::string& text)> on_progress = [](const std::string&) {};
  // Called once, with a sentence.
  std::function<void(bool succeeded, const std::string& text)> on_result;
};

// As "120M of 1G".
inline std::string describe_progress(const protocol::CheckpointNews& news) {
  return fmt::format("{} of {}", describe_size(news.bytes),
                     describe_size(std::max(news.bytes, news.memory)));
}

}  // namespace psched::daemon

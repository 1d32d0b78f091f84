// The daemon's end of one psched_criu; see protocol/checkpoint.h.
#pragma once

#include "psched/daemon/checkpoint/images.h"
#include "psched/daemon/runtime/event_loop.h"

namespace psched::daemon {

class CriuProcess final : public CriuRun {
 public:
  // `on_news` may destroy this.
  CriuProcess(EventLoop& loop, const protocol::CheckpointOrder& order,
              const kernel::Descriptor& notes, OnNews on_news);

  pid_t pid() const { return pid_; }
  void consent() override;

 private:
  void receive();

  OnNews on_news_;
  pid_t pid_ = 0;
  kernel::Descriptor link_;
  std::optional<Watch> watch_;
  std::string unread_;
};

}  // namespace psched::daemon

// Runs psched_gpus: one that watches, and one for each transfer. It waits for none of them, but for
// a moment at the daemon's start.
#pragma once

#include <list>
#include <memory>
#include <string>

#include "psched/daemon/gpus/gpu_driver.h"
#include "psched/daemon/runtime/event_loop.h"
#include "psched/protocol/run_directory.h"

namespace psched::daemon {

class GpuHelpers final : public GpuDriver {
 public:
  // The watcher starts now, so that it has its answer when the daemon is ready for it.
  GpuHelpers(EventLoop& loop, const protocol::RunDirectory& directory);
  ~GpuHelpers() override;

  void watch(TakeSurvey take) override;
  void transfer(Apid apid, bool to_host, const std::vector<int>& pids, Transferred then) override;

 private:
  // One of them, and the lines that it writes.
  struct Helper {
    Helper(EventLoop& loop, std::vector<std::string> arguments, const kernel::Descriptor& lock);
    // Takes in what has come. False once it has closed its pipe.
    bool receive();
    std::optional<std::string> next_line();

    pid_t pid = 0;
    kernel::Descriptor pipe;
    std::optional<Watch> watch;
    std::string unread;
  };

  void start_watcher();
  void read_surveys();
  void give_up_on_watcher();
  void restart_watcher();
  void read_result(std::list<Helper>::iterator helper, Transferred then);
  void reap(pid_t pid);

  EventLoop& loop_;
  std::string lock_path_;
  TakeSurvey take_;
  std::optional<Helper> watcher_;
  pid_t last_watcher_ = 0;
  bool has_answered_ = false;
  bool has_found_driver_ = true;
  std::list<Helper> transfers_;
  std::vector<pid_t> unreaped_;
  Timer silence_{loop_};
  Timer reaping_{loop_};
};

}  // namespace psched::daemon

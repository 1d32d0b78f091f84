// The store of images, and the psched_criu of each dump and restore, which may fail at any stage.
#pragma once

#include "daemon_process.h"
#include "program.h"
#include "psched/daemon/checkpoint/images.h"

namespace psched::daemon::simulation {

class Criu final : public Images {
 public:
  Criu(Agenda& agenda, DaemonProcess& daemon, FakeKernel& kernel, std::list<Program>& programs)
      : agenda_(agenda), daemon_(daemon), kernel_(kernel), programs_(programs) {}

  std::string obstacle() const override { return {}; }
  std::vector<AppRecord> load() override;
  void commit(const AppRecord& record, Storage::Saved saved) override;
  void erase(Apid apid) override;
  bool is_gone(const std::string& /*path*/) const override { return false; }
  std::unique_ptr<CriuRun> start(protocol::CheckpointOrder order, kernel::Descriptor notes,
                                 CriuRun::OnNews on_news) override;

  std::map<Apid, AppRecord> records;
  bool full = false;
  bool flaky = false;
  // For a program that is restored without its aprun.
  std::function<void(Program&, const protocol::CheckpointOrder&)> on_stand_in;
  std::function<void(const Program&)> on_restored;

 private:
  struct Run {
    protocol::CheckpointOrder order;
    CriuRun::OnNews on_news;
    pid_t pid = 0;
    std::deque<protocol::CheckpointNews> news;
    Task on_consent;
    bool closed = false;
  };
  class Handle;

  bool is_alive(pid_t pid) const { return kernel_.processes.contains(pid); }
  void tell(Run& run, protocol::CheckpointNews news);
  void work(Run& run, Task then);
  void fail(Run& run);
  void ask(Run& run, protocol::CheckpointNews news, Task granted, Task refused);
  void dump(Run& run);
  void finish_dump(Run& run, Program& program);
  void restore(Run& run);
  void resume(Run& run, pid_t shepherd);

  Agenda& agenda_;
  DaemonProcess& daemon_;
  FakeKernel& kernel_;
  std::list<Program>& programs_;
  Thread& thread_ = daemon_.add_thread(10ms);
  std::list<Run> runs_;
  std::map<std::pair<Apid, unsigned>, Script> images_;
  std::map<pid_t, Program*> held_;  // By the psched_criu that holds its streams.
};

}  // namespace psched::daemon::simulation

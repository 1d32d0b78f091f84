// A made-up machine, with the real Services as its daemon. The seed chooses its size and settings.
#pragma once

#include "connection.h"
#include "criu.h"
#include "disks.h"
#include "guardian.h"
#include "lagging_slicer.h"
#include "referee.h"

namespace psched::daemon::simulation {

// Names come from a cache at once, or from another thread.
class LaggingDirectory final : public FakeDirectory {
 public:
  LaggingDirectory(Dice& dice, DaemonProcess& daemon) : dice_(dice), daemon_(daemon) {}
  void find_user(const std::string& name, Duration timeout, Then then) override;

 private:
  Dice& dice_;
  DaemonProcess& daemon_;
};

// Some snapshots take long enough to put off the next.
class LaggingPublisher final : public Publisher {
 public:
  explicit LaggingPublisher(Agenda& agenda) : agenda_(agenda) {}
  void publish(const StatusReport& report) override;
  Time next_allowed() const override { return next_allowed_; }

  gang::Snapshot shown;

 private:
  Agenda& agenda_;
  Time next_allowed_;
};

class Host {
 public:
  explicit Host(Agenda& its_agenda);

  // Runs for so long, through any crashes of the daemon.
  void run(Duration span);
  // After each of these the daemon is started again in a moment.
  void crash_daemon();
  void stop_daemon();
  void reboot();

  // Null while the daemon is down.
  ConnectionPtr connect(pid_t pid, Connection::Receive receive);
  // Empty while the daemon is down.
  const std::map<Apid, Application>& applications() const;
  bool is_up() const { return services_ != nullptr; }
  bool is_alive(pid_t pid) const { return kernel.processes.contains(pid); }
  unsigned cpus() const { return static_cast<unsigned>(setup.hardware.cpus.size()); }
  // A program that runs must be the only one of its application or task.
  void check_is_alone(const Program& program) const;

  Agenda& agenda;
  Dice& dice = agenda.dice;
  Referee referee;
  std::set<Apid> came_back_detached;
  Setup setup{protocol::RunDirectory("/nonexistent")};
  DaemonProcess daemon{agenda};
  FakeKernel kernel{daemon};
  LaggingStorage storage{daemon};
  LaggingJobStore job_store{daemon, kernel};
  std::list<Program> programs;
  Criu criu{agenda, daemon, kernel, programs};
  FakeMonitor monitor;
  LaggingPublisher publisher{agenda};
  std::vector<ConnectionPtr> connections;
  // An application has entered a new state, or has begun to move.
  std::function<void(Apid)> on_change = [](Apid) {};

 private:
  void choose_setup();
  void start_daemon();
  void guard();
  void tick();
  void measure();
  void note_changes();

  LaggingDirectory directory_{dice, daemon};
  FakeOutside outside_;
  DescriptorBudget descriptors_{10'000};
  Thread& slicer_thread_ = daemon.add_thread(3ms);
  std::unique_ptr<LaggingSlicer> slicer_;
  std::unique_ptr<Services> services_;
  std::optional<Guardian> guardian_;
  Timer next_tick_{daemon};
  Timer next_measurement_{daemon};
  std::map<Apid, std::pair<State, bool>> last_seen_;
};

}  // namespace psched::daemon::simulation

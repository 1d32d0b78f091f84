// An aprun, a task's runner, or the stand-in of a restored task. It says to the daemon what
// psched/launch/aprun does, and must be kept in step with launcher.cpp and daemon_link.cpp there.
#pragma once

#include "host.h"

namespace psched::daemon::simulation {

class Aprun {
 public:
  Aprun(Host& host, UserId uid, protocol::Post post, Script script);
  Aprun(Host& host, const FakeJobStore::Runner& runner, Script script);
  Aprun(Host& host, Program& restored, const protocol::CheckpointOrder& order);

  // From its terminal.
  void interrupt();
  void stop();
  void resume();

  pid_t pid() const { return pid_; }
  std::optional<Apid> apid() const { return apid_; }
  bool is_attached() const { return !task_; }
  // At the end: it must have exited, with its program's status unless that has an excuse.
  void check() const;

 private:
  enum class Asked : unsigned char { post, reattach, other, finish };
  struct Task {
    Apid job{};
    protocol::TaskIndex index = 0;
  };

  // aprun_link.cpp
  void begin();
  void post(daemon::Task work);
  void connect();
  void disconnect();
  void send(protocol::ToDaemon message, std::optional<Asked> asked = std::nullopt);
  void receive(const protocol::FromDaemon& message);
  void take_posted(Apid apid, Asked asked);
  void take_failure(const protocol::Failure& failure, Asked asked);
  void tell_stopped(bool stopped);
  void report(protocol::Finished finished);

  // aprun.cpp
  void handle(const protocol::Placed& groups);
  void handle(const protocol::Start& start);
  void handle(const protocol::Notice& notice);
  void handle(const protocol::Cancelled& cancelled);
  void handle(const protocol::Adapt& adapt);
  void handle(const auto& /*not for aprun*/) const {}
  void tell_width(std::size_t pes);
  void await_shepherd();
  void follow_stop();
  bool is_stored() const;
  bool add_note(std::optional<int> status);
  void finish(int status);
  void exit(int status);

  Host& host_;
  const pid_t pid_;
  Thread thread_{host_.agenda, 10ms, [this] {
                   return !host_.is_alive(pid_) || !host_.kernel.processes.at(pid_).stopped;
                 }};
  protocol::Post post_;
  Script script_;
  std::optional<Task> task_;
  Program* program_ = nullptr;
  bool shepherd_ready_ = false;
  bool has_start_ = false;
  bool finishing_ = false;
  std::optional<int> status_;

  ConnectionPtr connection_;
  unsigned connections_ = 0;
  std::deque<Asked> unanswered_;
  std::optional<Apid> apid_;
  std::optional<protocol::Started> started_;
  std::optional<protocol::Adapted> adapted_;
  bool stopped_ = false;
  bool forgotten_ = false;
};

}  // namespace psched::daemon::simulation

// Every application that the daemon knows, and the indexes over them.
#pragma once

#include <functional>
#include <map>
#include <vector>

#include "psched/daemon/apps/application.h"
#include "psched/daemon/storage/storage.h"

namespace psched::daemon {

class AppTable {
 public:
  // One user's applications on the posted list.
  struct Posted {
    int count = 0;
    Bytes size = 0;  // By size_of().
  };

  AppTable(Loop& loop, Storage& storage) : loop_(loop), storage_(storage) {}

  // By apid, with those that are ending.
  const std::map<Apid, Application>& all() const { return applications_; }
  const Application* find(Apid apid) const;
  Application* find(Apid apid);
  // Null unless the slicer has its gang.
  Application* find_sliced(Apid apid);
  // Both throw a Rejection if there is none.
  Application& living(Apid apid);
  Application& posted_by(const Client& client);

  // The application that a process belongs to, given its ancestry.
  std::optional<Apid> enclosing(const std::vector<kernel::ProcessStat>& ancestry) const;
  Posted posted(UserId uid) const;

  void add_guest(Application& app, kernel::ProcessId shepherd);
  void remove_guest(Application& app, kernel::ProcessId shepherd);

  // False if its record could not be written.
  bool save(Application& app);
  void save_all();
  // For a service that keeps something of its own for each application.
  void on_removal(std::function<void(Apid)> forget) { forgetters_.push_back(std::move(forget)); }

  // A task is about to write to these. A restart must not cut back a file that two tasks have had.
  void note_outputs(Application& app, const std::vector<protocol::OutputId>& outputs);
  // It is told of the task that had such a file first.
  void on_shared_output(std::function<void(const Application&)> tell) {
    tell_shared_output_ = std::move(tell);
  }

 private:
  // Only the state machine adds, advances and removes applications.
  friend class Lifecycle;
  Application& add(AppRecord record);
  void set_state(Application& app, State next);
  void set_shepherd(Application& app, kernel::ProcessId shepherd);
  void forget_team(Application& app);
  void forget_root(const Application& app, kernel::ProcessId root);
  void remove(Apid apid);

  Loop& loop_;
  Storage& storage_;
  std::map<Apid, Application> applications_;
  std::map<pid_t, Apid> by_root_;  // Guests too.
  std::map<UserId, Posted> posted_;
  std::vector<std::function<void(Apid)>> forgetters_;
  std::function<void(const Application&)> tell_shared_output_;
};

}  // namespace psched::daemon

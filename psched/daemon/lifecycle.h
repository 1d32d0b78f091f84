// An application's life from the posted list to its account: launch, start, and every way to end.
#pragma once

#include <map>
#include <set>
#include <string>

#include "psched/daemon/core.h"

namespace psched::daemon {

class Lifecycle {
 public:
  explicit Lifecycle(Core& core) : core_(core) {}

  // Puts it on the posted list. Throws, changing nothing, if it could never be placed.
  Application& post(Entry entry);
  // Takes over what an earlier daemon left on the roll.
  void adopt(Entry entry);

  void handle(const ClientPtr& client, const protocol::Reattach& request);
  void handle(const ClientPtr& client, const protocol::Join& news);
  void handle(const ClientPtr& client, const protocol::Started& news);
  void handle(const ClientPtr& client, const protocol::Finished& report);

  void launch(Application& app, const gang::Places& places);
  // It has a slice, so its PEs can be started if they have not been.
  void start(Application& app);
  // Tells its owner why, and ends it: at once, or with SIGTERM and a time of grace first.
  void terminate(Application& app, const std::string& reason, bool gracefully = false);
  // Takes it off the lists and kills whatever is left of it.
  void end(Application& app);
  // Sends its PEs a signal. They handle it in their next slice.
  void deliver(Application& app, int signal);
  // Gets it a slice out of turn, unless it is suspended or displaced.
  void hurry(Application& app);
  // The same for something that its owner can ask for again and again, and so within a ration.
  void hurry_on_request(Application& app);
  bool take_from_ration(UserId uid);
  // Whatever keeps it from running.
  void force_slice(Application& app);
  // Binds its threads to its places, off this thread. Requests that pile up are served together.
  void rebind(
      Application& app, Task then = [] {});
  // Asks again for all that wait for their jobs' other applications.
  void readmit_all();

  // The application that a process belongs to, given its ancestry.
  std::optional<Apid> enclosing(const std::vector<kernel::ProcessStat>& ancestry) const;
  // An adopted application that this aprun posted, but never learnt the number of.
  std::optional<Apid> unclaimed_by(kernel::ProcessId aprun);
  int posted_by(UserId uid) const;
  // What a client speaks for. Throws a Rejection if that is nothing.
  Application& spoken_for(const Client& client);

 private:
  Application& enlist(Entry&& entry, DescriptorBudget::Lease descriptors);
  void leave_posted_list(Application& app, Phase next);
  bool watch_lifelines(Application& app);
  void admit(Application& app);
  void resume_launched(Application& app);
  void prepare(Application& app);
  void gather(Application& app);
  void on_steward(Application& app, Task work, std::function<void(Application&)> then);
  void joined(Application& app, std::shared_ptr<kernel::Apteam> team);
  void await_shepherd(Application& app, Time since);
  void requeue(Application& app);
  void take_shepherd(Application& app, pid_t pid);
  void take_over(Entry entry, DescriptorBudget::Lease descriptors);
  void dissolve(Application& app, Duration pause);
  void dissolved(Application& app);
  void close_if_told(Application& app);

  Core& core_;
  std::map<pid_t, Apid> by_root_;
  std::map<pid_t, Apid> adopted_by_aprun_;
  std::map<UserId, int> posted_;
  // When each user's ration of slices out of turn will be whole again.
  std::map<UserId, Time> ration_whole_;
  std::map<std::string, std::set<Apid>> waiting_for_job_;
};

}  // namespace psched::daemon

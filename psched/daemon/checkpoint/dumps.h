// Takes checkpoints. The application is frozen while CRIU reads it, and others have its CPUs. It is
// stopped only once its image is on the disk and on record, so any failure leaves it running.
#pragma once

#include <list>
#include <set>

#include "psched/daemon/apps/floater.h"
#include "psched/daemon/apps/lifecycle.h"
#include "psched/daemon/apps/suspensions.h"
#include "psched/daemon/checkpoint/images.h"
#include "psched/daemon/checkpoint/observer.h"

namespace psched::daemon {

class Dumps {
 public:
  struct Dependencies {
    const Settings& settings;
    Loop& loop;
    Images& images;
    Changes& changes;
    AppTable& apps;
    Lifecycle& lifecycle;
    Suspensions& suspensions;
    SliceRequests& slices;
    Floater& floater;
    const UsageTable& usage;
  };
  struct Request {
    Apid apid{};
    std::optional<RestartWhen> stop;  // None lets it go on.
    std::string mark;
    Observer observer;
  };

  explicit Dumps(Dependencies dependencies);

  // Each user's are taken one at a time, in order.
  void request(Request request);
  // Its images go when it ends.
  void note_folder(Apid apid) { with_folder_.insert(apid); }
  std::size_t count_pending(Apid apid) const;
  // Why it cannot be checkpointed; empty if it may be tried.
  std::string obstacle_to(const Application& app) const;

 private:
  struct Dump {
    Request request;
    UserId uid = 0;
    Time asked;
    bool begun = false;
    std::optional<Time> frozen;
    Duration stood_still{};
    bool outputs_changed = false;  // Since it began.
    AppRecord record;              // As it was when it was frozen.
    std::unique_ptr<CriuRun> run;
  };

  Dump* under_way(Apid apid);
  void store_outputs(const Application& app);
  void begin_next();
  void begin(Dump& dump, Application& app);
  void freeze(Dump& dump);
  void let_criu_read(Apid apid);
  Bytes room_for(const Application& app) const;
  void take_news(Apid apid, const protocol::CheckpointNews& news);
  void commit(Dump& dump, const protocol::CheckpointNews& news);
  void complete(Dump& dump, Application& app, std::optional<kernel::ProcessId> holder);
  void let_run(Dump& dump);
  void finish(Dump& dump, bool succeeded, const std::string& text);
  void fail(Dump& dump, const std::string& cause);

  Dependencies deps_;
  std::list<Dump> dumps_;
  std::set<Apid> with_folder_;  // In the store, whether or not they have an image.
  Timer next_look_;
};

}  // namespace psched::daemon

// The recent slices and moves, for timelines, and how long the recent switches took.
#pragma once

#include <deque>
#include <map>
#include <string>

#include "gang/api/snapshot.h"
#include "psched/daemon/slicing/slicer.h"
#include "psched/protocol/messages.h"

namespace psched::daemon {

class SliceLog {
 public:
  // Says what a gang is from now on. A slice in progress goes on as a new span.
  void describe(Apid apid, const std::string& command, const std::string& user, const CpuSet& cpus,
                Time now);
  void forget(Apid apid, Time now);

  void add(const Slicer::Report& report);
  void add_move(Apid apid, const CpuSet& to, Time start, Time end);

  protocol::Trace trace(Duration back, Time now) const;
  // Only the counts and times of switches are filled in.
  const gang::Counters& counters() const { return counters_; }

 private:
  struct Line {
    protocol::Span span;
    std::string command;
    std::string user;
  };
  struct Current {
    Line line;
    bool running = false;
  };

  void finish(Current& current, Time when);
  void keep(Line line);

  std::map<Apid, Current> current_;
  std::deque<Line> past_;
  std::deque<Duration> switch_times_;
  gang::Counters counters_;
};

}  // namespace psched::daemon

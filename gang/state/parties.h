// Groups the launched gangs into parties, and writes the timetable.
#pragma once

#include <vector>

#include "gang/api/timetable.h"
#include "gang/state/application.h"

namespace psched::gang {

struct Party {
  std::vector<Application*> gangs;  // Residents, then guests.
  unsigned residents = 0;
  CpuSet resident_cpus;
  CpuSet cpus;
  Bytes memory = 0;
};

// The parties that take turns in one partition.
using Lineup = std::vector<Party>;

class Parties {
 public:
  explicit Parties(const Site& site) : site_(site) {}

  // These two keep taken() right between one regroup() and the next.
  void seat(Application& app);
  void unseat(Application& app);
  // For each party, the CPUs of its residents.
  const std::vector<CpuSet>& taken() const { return taken_; }

  // The parties that have residents in a partition.
  std::vector<unsigned> in(const Partition& partition) const;
  // A partition takes as many parties as its factor. With gangs on arbitrary CPUs, a limit for each
  // CPU alone would let their number grow until most of every slice was idle.
  bool full(const Partition& partition) const {
    return in(partition).size() >= partition.cpu_factor;
  }
  // Gangs drift towards the first parties, so the last is the one that empties.
  void make_last(unsigned party, const Partition& partition,
                 const std::vector<Application*>& launched);

  // Merges what can be merged; true if a gang has changed its party. With `mind_memory`, no party
  // is larger than the machine's memory.
  bool regroup(const std::vector<Application*>& launched, bool mind_memory);
  // After regroup(): adds the guests, and writes the timetable.
  void publish(const std::vector<Application*>& launched);

  const Timetable& timetable() const { return timetable_; }
  // By lane, with the sleepers and without. They point at applications, so an exit spoils them.
  const std::vector<Lineup>& everyone() const { return everyone_; }
  const std::vector<Lineup>& awake() const { return has_sleepers_ ? awake_ : everyone_; }
  bool has_sleepers() const { return has_sleepers_; }
  const std::vector<std::vector<Apid>>& listing() const { return listing_; }

 private:
  std::vector<unsigned> join_lanes(const std::vector<Application*>& launched) const;
  bool note_homes();
  void write_timetable(const std::vector<Application*>& launched);

  const Site& site_;
  std::optional<Bytes> memory_limit_;
  std::vector<unsigned> lane_of_;  // By partition.
  std::vector<CpuSet> taken_;
  std::vector<Lineup> everyone_;
  std::vector<Lineup> awake_;
  bool has_sleepers_ = false;
  std::vector<std::vector<Apid>> listing_;
  Timetable timetable_;
};

}  // namespace psched::gang

// Groups the launched gangs into parties, and writes the timetable.
#pragma once

#include <vector>

#include "gang/application.h"
#include "gang/timetable.h"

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

  // With `mind_memory`, no party is larger than the machine's memory.
  void regroup(const std::vector<Application*>& launched, bool mind_memory);

  const Timetable& timetable() const { return timetable_; }
  // By lane, with the sleepers and without. They point at applications, so an exit spoils them.
  const std::vector<Lineup>& everyone() const { return everyone_; }
  const std::vector<Lineup>& awake() const { return has_sleepers_ ? awake_ : everyone_; }
  bool has_sleepers() const { return has_sleepers_; }
  const std::vector<std::vector<Apid>>& listing() const { return listing_; }

 private:
  std::vector<unsigned> join_lanes(const std::vector<Application*>& launched) const;
  void note_homes();
  void write_timetable(const std::vector<Application*>& launched,
                       const std::vector<unsigned>& lane_of);

  const Site& site_;
  std::vector<CpuSet> taken_;
  std::vector<Lineup> everyone_;
  std::vector<Lineup> awake_;
  bool has_sleepers_ = false;
  std::vector<std::vector<Apid>> listing_;
  Timetable timetable_;
};

}  // namespace psched::gang

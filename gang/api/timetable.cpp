#include "gang/api/timetable.h"

namespace psched::gang {

void add_outside_gang(Timetable& timetable, const std::optional<OutsideTurn>& turn) {
  // Somebody may be waiting at a terminal for what is stopped.
  constexpr Duration kLoneSlice = std::chrono::milliseconds(50);
  if (!turn || timetable.lanes.at(turn->lane).parties.empty()) {
    timetable.gangs.push_back({.apid = kOutsideGang, .exempt = true});
    return;
  }
  Timetable::Lane& lane = timetable.lanes[turn->lane];
  if (lane.parties.size() == 1) lane.parties[0].slice = std::min(lane.parties[0].slice, kLoneSlice);
  Timetable::Party own{.gangs = {kOutsideGang}, .residents = 1};
  for (const Timetable::Party& party : lane.parties) own.slice += party.slice;
  own.slice = std::chrono::ceil<Duration>(own.slice * (turn->part / (1 - turn->part)));
  for (const Apid apid : lane.parties.front().gangs) {
    if (!timetable.find(apid)->cpus.intersects(turn->cpus)) own.gangs.push_back(apid);
  }
  lane.parties.push_back(std::move(own));
  timetable.gangs.push_back(
      {.apid = kOutsideGang, .cpus = turn->cpus, .lane = turn->lane, .busy = true});
}

}  // namespace psched::gang

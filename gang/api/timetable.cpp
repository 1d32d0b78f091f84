#include "gang/api/timetable.h"

namespace psched::gang {

void Timetable::put(Gang gang) {
  const auto at = std::ranges::lower_bound(gangs, gang.apid, {}, &Gang::apid);
  if (at != gangs.end() && at->apid == gang.apid) {
    *at = std::move(gang);
  } else {
    gangs.insert(at, std::move(gang));
  }
}

void Timetable::erase(Apid apid) {
  if (const Gang* gang = find(apid)) gangs.erase(gangs.begin() + (gang - gangs.data()));
}

void TimetableChanges::apply_to(Timetable& timetable) const {
  for (const Apid apid : gone) timetable.erase(apid);
  for (const Timetable::Gang& gang : gangs) timetable.put(gang);
  if (lanes) timetable.lanes = *lanes;
}

Timetable::Gang add_outside_gang(const Timetable& timetable, const std::optional<OutsideTurn>& turn,
                                 std::vector<Timetable::Lane>& lanes) {
  // Somebody may be waiting at a terminal for what is stopped.
  constexpr Duration kLoneSlice = std::chrono::milliseconds(50);
  if (!turn || lanes.at(turn->lane).parties.empty()) return {.apid = kOutsideGang, .exempt = true};
  Timetable::Lane& lane = lanes[turn->lane];
  if (lane.parties.size() == 1) lane.parties[0].slice = std::min(lane.parties[0].slice, kLoneSlice);
  Timetable::Party own{.gangs = {kOutsideGang}, .residents = 1};
  for (const Timetable::Party& party : lane.parties) own.slice += party.slice;
  own.slice = std::chrono::ceil<Duration>(own.slice * (turn->part / (1 - turn->part)));
  for (const Apid apid : lane.parties.front().gangs) {
    if (!timetable.find(apid)->cpus.intersects(turn->cpus)) own.gangs.push_back(apid);
  }
  lane.parties.push_back(std::move(own));
  return {.apid = kOutsideGang, .cpus = turn->cpus, .lane = turn->lane, .busy = true};
}

}  // namespace psched::gang

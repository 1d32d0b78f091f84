// Everything that the scheduler knows, and the bookkeeping that keeps it consistent. The policies
// (admission, preemption, memory pressure, resizing, relocation) read and change it.
#pragma once

#include <map>
#include <span>
#include <unordered_map>
#include <vector>

#include "gang/api/action.h"
#include "gang/placement/placer.h"
#include "gang/policy/claim.h"
#include "gang/state/memory_books.h"
#include "gang/state/parties.h"
#include "gang/state/posted_list.h"

namespace psched::gang {

// The nodes as the reasons for waiting see them.
struct NodeSurvey {
  struct Node {
    unsigned open_cpus = 0;
    Bytes memory = 0;
    NodeState state = NodeState::up;
    NodeRole role = NodeRole::any;
  };
  std::vector<Node> nodes;
  Bytes memory = 0;
  std::uint64_t version = 0;
};

class State {
 public:
  State(const Hardware& hardware, const Settings& settings);
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() = default;

  // These throw if there is none.
  Application& find(Apid apid);
  const Application& find(Apid apid) const;
  Application& find_launched(Apid apid);
  const Application& find_launched(Apid apid) const;
  const Holding& holding(ResId id) const;

  Placer placer() const { return {machine, site, cpus, parties.taken()}; }
  // Throws if it could never be placed.
  std::shared_ptr<const Shape> shape_of(const Posting& posting) const;
  // The CPUs that nothing but other applications' slots keeps it from.
  CpuSet permitted(const Posting& posting) const;
  // What it could take now, leaving the claims what they were promised.
  Room room_for(const Posting& posting, std::span<const Claim> respected = {}) const;
  // The same for anybody, before roles, bookings and exclusive use are taken into account.
  Room open_room(std::span<const Claim> respected) const;
  bool has_gasid_for(const Posting& posting, std::span<const Claim> respected = {}) const;
  // What PEs in these places are charged before they are measured.
  MemoryUse memory_wanted(const Request& request, const Places& places) const;

  void launch(Application& app, Places places);
  void remove(Application& app);
  // Puts a launched application in other places, and its memory claim with it.
  void replace(Application& app, Places places);
  // Brings the books in line with a launched application's record, after any change to that.
  void rebook(Application& app);
  void recharge(Application& app);
  void add_holding(ResId id, const Posting& posting, const Places& places);
  void remove_holding(ResId id);

  // What failed to fit before may fit now.
  void note_room() {
    ++round;
    note_change();
  }
  void note_change() { unsettled = true; }

  Machine machine;
  Site site;
  CpuBooks cpus;
  MemoryBooks memory;
  Parties parties;
  PostedList posted;
  std::unordered_map<Apid, Application> applications;
  std::vector<Application*> launched;  // By apid.
  std::unordered_map<UserId, User> users;
  std::map<ResId, Holding> holdings;
  std::vector<Claim> claims;  // In the order of their holders.
  ShapeCache shapes;
  CpuSet prime_cpus;
  unsigned gasids_used = 0;
  unsigned malleable = 0;  // How many of the launched are.
  mutable NodeSurvey survey;
  Bytes shortfall_answered = 0;  // How short memory was when the last application yielded.

  std::vector<Action> actions;  // For the next decide() to hand over.
  Time now;
  std::optional<Time> next_decision;
  std::optional<Time> next_resize;
  std::uint64_t round = 1;  // Counts the times that room has come free.
  std::uint64_t claims_round = 0;
  std::uint64_t version = 1;  // Counts the decisions that followed a change.
  bool unsettled = true;
  bool parties_stale = true;
  bool timetable_stale = true;

 private:
  std::optional<std::vector<CpuSet>> seats(std::span<const Claim> respected) const;
  Holding* holding_of(const Application& app);
  void enter(Application& app, CpuEntry entry);
  void charge(Application& app, MemoryUse due);
};

}  // namespace psched::gang

// Everything that the scheduler knows. Each ledger inside keeps its own invariants, and State keeps
// them in step with each other: they can be read through a const State, and changed only by the
// operations below. An operation that throws Error has changed nothing.
//
// An Application that is passed to an operation must be one of this State's own records.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "gang/api/action.h"
#include "gang/placement/placer.h"
#include "gang/state/application_table.h"
#include "gang/state/earmark.h"
#include "gang/state/party_ledger.h"
#include "gang/state/posted_list.h"
#include "gang/state/resource_ledger.h"
#include "gang/state/share_ledger.h"

namespace psched::gang {

class State {
 public:
  State(const Hardware& hardware, const Settings& settings);
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() = default;

  // The ledgers.
  const Machine& machine() const { return machine_; }
  const Site& site() const { return site_; }
  const ApplicationTable& applications() const { return applications_; }
  Applications launched() const { return applications_.launched(); }
  Applications deferred() const { return deferred_; }  // The best ranked first.
  const PostedList& posted() const { return posted_; }
  const ResourceLedger& resources() const { return resources_; }
  const CpuLedger& cpus() const { return resources_.cpus(); }
  const MemoryLedger& memory() const { return resources_.memory(); }
  const PartyLedger& parties() const { return parties_; }
  const ShareLedger& shares() const { return shares_; }
  Earmarks earmarks() const { return earmarks_; }  // In the order of the posted list.
  const CpuSet& prime_cpus() const { return prime_cpus_; }
  // What the kernel can do, unless the site wants strict turns.
  Sharing sharing() const { return site_.settings().strict_turns ? Sharing::none : sharing_; }
  // Beside those that have one, only turns can hold it to its share.
  bool lacks_weight(const Application& app) const {
    return app.unweighted && sharing() == Sharing::weighted;
  }

  Placer placer() const { return {machine_, site_, cpus(), parties_.taken()}; }
  // These two throw if it could never be placed.
  std::shared_ptr<const Shape> shape_of(const Posting& posting) const;
  // The record that post() would make, for asking what would become of it.
  Application preview(const Posting& posting, Ticket ticket) const;

  // What has changed, for those who keep results from one decision to the next.
  Time now() const { return now_; }
  bool needs_decision() const { return needs_decision_; }
  bool needs_regrouping() const { return needs_regrouping_; }
  // Counts the decisions that followed a change.
  std::uint64_t version() const { return version_; }
  // Counts the times that room may have come free. What does not fit will not until this changes.
  std::uint64_t room_epoch() const { return room_epoch_; }

  // The site.
  void configure(const Settings& settings);
  void set_sharing(Sharing sharing);
  void set_node_attributes(Nid nid, const NodeAttributes& attributes);
  void set_outside_load(const std::map<Cpu, double>& cpus, const MemoryUse& memory);
  void book(ResId id, UserId uid, const NodeSet& nodes, Time start, Time end);
  void reserve(ResId id, const Request& request, const Places& places);
  // A reservation or a booking.
  void release(ResId id);

  // Users.
  void set_weighted(bool weighted);
  void set_weight(UserId uid, double weight);
  void charge(UserId uid, Duration cpu_time) { shares_.charge(uid, to_seconds(cpu_time)); }
  void remember(UserId uid, double cpu_seconds) { shares_.remember(uid, cpu_seconds); }
  void fade_past_use() { shares_.fade(now_, site_.settings().half_life); }

  // An application's life. launch() and terminate() send the action of that name.
  const Application& post(const Posting& posting, Ticket ticket);
  void adopt(Posting posting, Places places, Duration in_slices);
  void launch(const Application& app, Places places);
  void terminate(const Application& app, std::string reason);
  void remove(const Application& app);

  // Orders, for a posted or a launched application.
  void set_hold(const Application& app, std::optional<std::string> reason);
  void set_suspended(const Application& app, bool suspended);
  void set_prime(const Application& app, bool prime);
  void set_priority(const Application& app, int priority);

  // Measurements of a launched application.
  void set_asleep(const Application& app, bool asleep);
  void mark_unweighted(const Application& app);
  void set_activity(const Application& app, const Activity& activity);
  void set_switch_cost(const Application& app, Duration cost);
  void set_measured_memory(const Application& app, const MemoryUse& use);
  void set_time_in_slices(const Application& app, Duration in_slices);
  // An exclusive application is charged for its nodes, whatever it has used of them.
  void charge(const Application& app, Duration cpu_time);

  // Moves and resizes. offer_width() sends Adapt, and accept_width() takes the answer.
  void begin_move(const Application& app, const Places& to);
  void end_move(const Application& app, bool arrived);
  void fix_width(const Application& app, unsigned pes);
  void offer_width(const Application& app, Places places);
  void accept_width(const Application& app, unsigned pes);

  // One decision. It is incomplete if the posted list needs another pass.
  void begin_decision(Time now);
  void end_decision(bool complete);
  std::vector<Action> take_actions();

  // What the policies decide.
  void set_preempted(const Application& app, bool preempted);
  void set_stopped_for_memory(const Application& app, bool stopped);
  void set_standing(const Application& app, const Standing& standing);
  void set_seniority(const Application& app, double seniority);
  void set_share(UserId uid, double share);
  void set_deferred(std::vector<const Application*> ranked) { deferred_ = std::move(ranked); }
  // Finds anew which gangs a prime application or a booking keeps from running.
  void update_blocked();
  // It drops any whose application is no longer posted.
  void set_earmarks(std::vector<Earmark> earmarks);
  void reissue_tickets(const std::function<Ticket(const Application&)>& ticket_for);
  void move_party_last(unsigned party, const Partition& partition);
  // Returns whether any gang has changed its party.
  bool set_parties(std::span<const PartyList> lanes);
  void start_room_epoch() { ++room_epoch_; }
  void tell(const Application& app, std::string text);

 private:
  Application& edit(const Application& app) { return applications_.edit(app); }
  Application& add(const Posting& posting);
  std::shared_ptr<const Shape> cached_shape_of(const Posting& posting);
  void reshape(Application& app);
  void reshape_posted();
  void send_terminate(Application& app, std::string reason);
  void start(Application& app, Places places);
  void set_places(Application& app, Places places);
  // Both bring the ledgers in line with a change to a record.
  void amend(const Application& app, const auto& change);
  void update_ledgers(Application& app);
  void update_all_ledgers();
  void join_sweep(Application& app);
  void drop_earmark(const Application& app);
  void note_change() { needs_decision_ = true; }
  void note_room_freed();

  Machine machine_;
  Site site_;
  ApplicationTable applications_;
  PostedList posted_;
  ResourceLedger resources_;
  PartyLedger parties_;
  ShareLedger shares_;
  SweepFinder sweeps_;
  std::vector<const Application*> deferred_;
  std::vector<Earmark> earmarks_;
  CpuSet prime_cpus_;
  Sharing sharing_ = Sharing::none;
  ShapeCache shapes_;
  std::vector<Action> actions_;

  Time now_;
  bool needs_decision_ = true;
  bool needs_regrouping_ = true;
  std::uint64_t version_ = 1;
  std::uint64_t room_epoch_ = 1;
};

}  // namespace psched::gang

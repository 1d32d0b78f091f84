// Everything that the scheduler knows. Each ledger inside keeps its own invariants, and State keeps
// them in step with each other: they can be read through a const State, and changed only by the
// operations below. An operation that throws Error has changed nothing.
//
// An Application that is passed to an operation must be one of this State's own records.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "gang/api/action.h"
#include "gang/placement/placer.h"
#include "gang/state/application_table.h"
#include "gang/state/earmark.h"
#include "gang/state/party_ledger.h"
#include "gang/state/pool_ledger.h"
#include "gang/state/posted_list.h"
#include "gang/state/resource_ledger.h"

namespace psched::gang {

class State {
 public:
  struct GoesBefore {
    bool operator()(const Application* left, const Application* right) const {
      return std::pair(left->standing.age, left->apid()) <
             std::pair(right->standing.age, right->apid());
    }
  };
  using Deferred = std::set<const Application*, GoesBefore>;

  State(const Hardware& hardware, const Settings& settings);
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() = default;

  // The ledgers.
  const Machine& machine() const { return machine_; }
  const Site& site() const { return site_; }
  const ApplicationTable& applications() const { return applications_; }
  Applications launched() const { return applications_.launched(); }
  Applications active() const { return applications_.active(); }
  // By owner and priority.
  const std::map<std::pair<UserId, int>, Deferred>& deferred() const { return deferred_; }
  // The first of each, and those that have a token turn. Not to be read while needs_regrouping().
  Applications next_in_line() const { return next_in_line_; }
  const std::vector<Apid>& tokens() const { return tokens_; }
  const PostedList& posted() const { return posted_; }
  const ResourceLedger& resources() const { return resources_; }
  const CpuLedger& cpus() const { return resources_.cpus(); }
  const MemoryLedger& memory() const { return resources_.memory(); }
  const PartyLedger& parties() const { return parties_; }
  const PoolLedger& pools() const { return pools_; }
  const std::map<UserId, Account>& accounts() const { return accounts_; }
  const Account& account(UserId uid) const;
  Earmarks earmarks() const { return earmarks_; }  // In the order of the posted list.
  const CpuSet& prime_cpus() const { return prime_cpus_; }
  // What the kernel can do, unless the site wants strict turns.
  Sharing sharing() const { return site_.settings().strict_turns ? Sharing::none : sharing_; }
  // Beside those that have one, only turns can hold it to its share.
  bool lacks_weight(const Application& app) const {
    return app.unweighted && sharing() == Sharing::weighted;
  }
  // Its CPUs, or if that is more, the same part of all the CPUs as it has of the GPUs.
  double width_of(const Application& app) const;
  // An application is short until it has had Settings::short_work() of the whole machine.
  Duration longest_short_time(const Application& app) const;
  bool is_short(const Application& app) const {
    return app.time_had() + app.predicted.time < longest_short_time(app);
  }

  Placer placer() const { return {machine_, site_, cpus(), parties_.taken()}; }
  // These two throw if it could never be placed.
  std::shared_ptr<const Shape> shape_of(const Posting& posting) const;
  // The record that post() would make, for asking what would become of it.
  Application preview(const Posting& posting, const Claim& claim) const;

  // What has changed, for those who keep results from one decision to the next.
  Time now() const { return now_; }
  bool needs_decision() const { return needs_decision_; }
  bool needs_regrouping() const { return needs_regrouping_; }
  // No application can have used up its --time before then.
  std::optional<Time> next_time_limit() const { return next_time_limit_; }
  // Counts the decisions that followed a change.
  std::uint64_t version() const { return version_; }
  // Counts the times that room may have come free. What does not fit will not until this changes.
  std::uint64_t room_epoch() const { return room_epoch_; }

  // The site.
  void configure(const Settings& settings);
  void set_sharing(Sharing sharing);
  void set_node_attributes(Nid nid, const NodeAttributes& attributes);
  void set_gpus(std::optional<std::vector<Gpu>> gpus);
  void set_gpu_states(std::vector<GpuState> states);
  void set_outside_load(const std::map<Cpu, double>& cpus);
  void set_outside_memory(const MemoryUse& memory, Bytes usable_swap);
  void book(ResId id, UserId uid, const NodeSet& nodes, Time start, Time end);
  void reserve(ResId id, const Request& request, const Places& places);
  // A reservation or a booking.
  void release(ResId id);

  // Users.
  void set_weight(UserId uid, double weight);
  void charge(UserId uid, Duration cpu_time);
  void remember(UserId uid, double cpu_seconds) { accounts_[uid].past_cpu_time += cpu_seconds; }
  void remember_run(UserId uid, const std::string& program, unsigned width, Duration time);
  void remember_size(UserId uid, const SizeHistories::Kind& kind, Apid apid, const Size& size) {
    accounts_[uid].sizes.find_or_add(kind)->note(apid, size);
  }

  // An application's life. launch(), terminate() and park() send the action of that name.
  void post(const Posting& posting, const Claim& claim);
  void adopt(Posting posting, const Claim& claim, Places places, Duration in_slices);
  void launch(const Application& app, Placement placement, const Footprint& footprint);
  void terminate(const Application& app, std::string reason, bool short_of_memory = false);
  void park(const Application& app, Parked how, const Pool* short_pool);
  void unpark(const Application& app);
  void note_failed_checkpoint(const Application& app);
  void remove(const Application& app);

  // Orders, for a posted or a launched application.
  void set_claim(const Application& app, const Claim& claim);
  void set_hold(const Application& app, std::optional<std::string> reason);
  void set_suspended(const Application& app, bool suspended);
  void set_prime(const Application& app, bool prime);
  void set_priority(const Application& app, int priority);
  void set_time_limit(const Application& app, std::optional<Duration> time, std::string source);

  // Measurements of a launched application.
  void set_asleep(const Application& app, bool asleep);
  void mark_unweighted(const Application& app);
  void set_activity(const Application& app, const Activity& activity);
  void set_switch_cost(const Application& app, Duration cost);
  void set_measured_memory(const Application& app, const MemoryUse& use);
  void set_time_in_slices(const Application& app, Duration in_slices);
  // An exclusive application is charged for its nodes, whatever it has used of them.
  void charge(const Application& app, Duration cpu_time);

  // A launched application's GPUs. park_gpu() and unpark_gpu() send TransferGpu.
  void adopt_gpus(const Application& app, GpuIds gpus, std::optional<Bytes> parked);
  void set_gpu_use(const Application& app, Bytes in_use, bool idle);
  void park_gpu(const Application& app, Apid borrower);
  void unpark_gpu(const Application& app);
  void end_gpu_transfer(const Application& app, bool succeeded);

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
  // Those whose place in the timetable may have changed, or that have gone. It may repeat one.
  std::vector<Apid> take_changed_gangs() { return std::exchange(changed_gangs_, {}); }

  // What the policies decide.
  void set_preempted(const Application& app, bool preempted);
  void set_footprint(const Application& app, const Footprint& footprint);
  // Tells the applications of its kind how large it has become.
  void note_size(const Application& app, const Size& size);
  void stop_for_memory(const Application& app, const Pool* short_pool);
  void resume_from_memory_stop(const Application& app);
  void count_overtaking(const Application& app) { ++edit(app).overtaken; }
  void set_standing(const Application& app, const Standing& standing);
  void set_share(UserId uid, double share);
  void set_next_in_line(std::vector<const Application*> gangs, std::vector<Apid> tokens);
  void set_next_time_limit(std::optional<Time> when) { next_time_limit_ = when; }
  // Finds anew which gangs a prime application or a booking keeps from running.
  void update_blocked();
  void set_earmarks(std::vector<Earmark> earmarks) { earmarks_ = std::move(earmarks); }
  void set_parties(std::span<const PartyList> lanes);
  void start_room_epoch() { ++room_epoch_; }
  void tell(const Application& app, std::string text);

 private:
  Application& edit(const Application& app) { return applications_.edit(app); }
  Application& add(const Posting& posting, const Claim& claim, const CpuSet& eligible);
  void predict(Application& app) const;
  CpuSet eligible_cpus(const Posting& posting) const;
  std::shared_ptr<const Shape> cached_shape_of(const Posting& posting);
  void reshape(Application& app);
  void reshape_posted();
  void send_terminate(Application& app, std::string reason, bool short_of_memory = false);
  void start(Application& app, Places places);
  void set_places(Application& app, Places places);
  // Both bring the ledgers in line with a change to a record.
  void amend(const Application& app, const auto& change);
  void update_ledgers(Application& app);
  void recharge(Application& app);
  void update_all_ledgers();
  void list_deferred(const Application& app, bool listed);
  void age_accounts(Duration span);
  double gpus_in_cpus(const Application& app) const;
  void charge_gpu_time(Duration span);
  void drop_earmark(const Application& app);
  void note_change() { needs_decision_ = true; }
  void note_room_freed();

  Machine machine_;
  Site site_;
  ApplicationTable applications_;
  PostedList posted_;
  ResourceLedger resources_;
  PartyLedger parties_;
  PoolLedger pools_;
  std::map<UserId, Account> accounts_;
  std::map<std::pair<UserId, int>, Deferred> deferred_;
  std::vector<const Application*> next_in_line_;
  std::vector<Apid> tokens_;
  std::vector<Apid> changed_gangs_;
  std::vector<Earmark> earmarks_;
  CpuSet prime_cpus_;
  Sharing sharing_ = Sharing::none;
  ShapeCache shapes_;
  std::vector<Action> actions_;

  Time now_;
  std::optional<Time> next_time_limit_;
  std::uint64_t arrivals_ = 0;
  bool needs_decision_ = true;
  bool needs_regrouping_ = true;
  std::uint64_t version_ = 1;
  std::uint64_t room_epoch_ = 1;
};

}  // namespace psched::gang

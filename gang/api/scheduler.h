// The scheduler: the posted and launched lists, placement and parties. It takes events, and
// decide() turns them into actions. It has no clock, thread, file or system call, so the daemon
// and the simulator drive the same code. An event that throws Error has changed nothing,
// and every call throws for an Apid or ResId that it does not know.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "config/hardware.h"
#include "config/settings.h"
#include "gang/api/action.h"
#include "gang/api/capacity.h"
#include "gang/api/charge.h"
#include "gang/api/deadline.h"
#include "gang/api/estimate.h"
#include "gang/api/request.h"
#include "gang/api/snapshot.h"
#include "gang/api/timetable.h"
#include "gang/api/wait.h"
#include "gang/resources/pool.h"

namespace psched::gang {

class State;
struct Lanes;

// How the machine's memory is divided, for the kernel to enforce.
struct MemoryBudget {
  Bytes reserve = 0;  // For the system.
  Bytes charged = 0;
  bool exceeded = false;
};

class Scheduler {
 public:
  // These two throw if the settings do not suit the hardware.
  Scheduler(const Hardware& hardware, const Settings& settings);
  void configure(const Settings& settings);
  // Until it is told otherwise, every application takes turns.
  void set_sharing(Sharing sharing);
  Scheduler(Scheduler&& other) noexcept;
  Scheduler& operator=(Scheduler&& other) noexcept;
  ~Scheduler();

  // An application's life. post() throws if it could never be placed.
  FitResult assess(const Posting& posting, const Claim& claim = {}) const;
  // The most CPUs that it would keep from others through -F exclusive or -cc lists; else zero.
  unsigned cpus_held(const Posting& posting) const;
  // Where it would go if it had these CPUs and no others, with memory left aside.
  std::optional<Places> place_within(Posting posting, const CpuSet& cpus) const;
  // What a nested application might never get, in words, beside those that wait for it or its like.
  std::optional<std::string> deadlock_of(const Posting& posting, const Claim& claim = {}) const;
  void post(const Posting& posting, const Claim& claim = {});
  // Takes over one that an earlier daemon launched, wherever that leaves the factors.
  void adopt(const Posting& posting, const Places& places, Duration in_slices,
             const Claim& claim = {});
  // Posted or launched.
  void exit(Apid apid);

  // After a change to the limits. Nothing that runs is ended for it.
  void set_claim(Apid apid, const Claim& claim);
  // Keeps it posted, for a reason of the caller's; none lets it go.
  void hold(Apid apid, std::optional<std::string> reason);
  // A suspended gang keeps its places and gets no slices. A posted one is not launched.
  void suspend(Apid apid, bool on);
  void prime(Apid apid, bool on);
  void prioritize(Apid apid, int priority);
  void limit_time(Apid apid, std::optional<Duration> time, std::string source);

  // Users. Their CPU time is held to their shares; see shares.h.
  void set_weight(UserId uid, double weight);
  // What an earlier daemon remembered of them, `age` ago.
  void remember(UserId uid, double cpu_seconds, Duration age);
  // One of their applications has run for so long. Predictions follow from these, oldest first.
  void remember_run(UserId uid, const std::string& program, unsigned width, Duration time);
  // The same of its memory. The scheduler notes that by itself of those that it has seen.
  void remember_size(UserId uid, const std::string& program, unsigned width, Apid apid, Bytes peak,
                     Duration time);
  // CPU time since the last call: an application's, or any other that counts against a user.
  void charge(Apid apid, Duration cpu_time);
  void charge_user(UserId uid, Duration cpu_time);
  // The CPUs that each user's processes outside psched want, of those that can be made to wait.
  void report_outside_work(std::map<UserId, double> load);

  // Measurements.
  // The kernel cannot give this launched application a weight, so it takes turns and never fills.
  void mark_unweighted(Apid apid);
  void report_asleep(Apid apid, bool asleep);
  void report_activity(Apid apid, const Activity& activity);
  // What the machine loses each time that it makes way for others.
  void report_switch_cost(Apid apid, Duration cost);
  // Throws if that is past the limit of one of its pools by itself.
  void report_memory(Apid apid, const MemoryUse& use);
  void report_time(Apid apid, Duration in_slices);
  // What processes that bypass aprun take of each CPU, from 0 to 1, and of the memory. They leave
  // `usable_swap`.
  void report_outside_load(const std::map<Cpu, double>& cpus);
  void report_outside_memory(const MemoryUse& memory, Bytes usable_swap);
  // The checkpoint that Park asked for cannot be made.
  void report_failed_checkpoint(Apid apid);

  // Moves. plan_move() throws with the reason if it cannot go to those nodes. From begin_move() to
  // end_move() a gang has both places' memory, and gets no slices unless it is independent and its
  // pages stay.
  Places plan_move(Apid apid, const NodeSet& nodes) const;
  // The memory that would have to follow it to other NUMA nodes.
  Bytes bytes_to_move(Apid apid, const Places& to) const;
  void begin_move(Apid apid, const Places& to);
  void end_move(Apid apid, bool arrived);

  // GPUs. Until it is told otherwise the machine has none; see GpuTable for these two.
  void set_gpus(std::optional<std::vector<Gpu>> gpus);
  void set_gpu_states(std::vector<GpuState> states);
  // After adopt(). If it is parked, `parked` is TransferGpu::bytes.
  void adopt_gpus(Apid apid, GpuIds gpus, std::optional<Bytes> parked);
  void report_gpu_use(Apid apid, Bytes memory, bool idle);
  // After a failure, its state is where it was.
  void end_gpu_transfer(Apid apid, bool succeeded);

  // Malleable applications. resize() fixes the width, or with zero frees it again.
  void resize(Apid apid, unsigned pes);
  void adapted(Apid apid, unsigned pes);

  // Keeps places for the postings that will name `id`. Throws unless assess() says `now`; with
  // `places`, from an earlier daemon, it takes those.
  Places reserve(ResId id, const Posting& posting, const Places& places = {});
  void book(ResId id, UserId uid, const NodeSet& nodes, Time start, Time end);
  // A reservation with no applications left, or a booking.
  void release(ResId id);

  NodeAttributes node_attributes(Nid nid) const;
  void set_node_attributes(Nid nid, const NodeAttributes& attributes);

  // Call it after any batch of events, and at next_decision().
  std::vector<Action> decide(Time now);
  std::optional<Time> next_decision() const;
  // Whether an event has changed anything since then.
  bool needs_decision() const;

  // What follows describes the state after the last decide().
  const Timetable& timetable() const;
  // Since the last call.
  TimetableChanges take_timetable_changes();
  // As the timetable has them, but as if no gang were exempt, and split so that no two gangs of one
  // share a CPU.
  std::vector<std::vector<Apid>> parties() const;
  // In order, but without the detached tasks that only wait for their job's earlier ones.
  std::vector<Apid> posted() const;
  // None while it has no application.
  const Pool* pool(const std::string& name) const;
  // Of a launched application, without what only the daemon can measure.
  Treatment treatment(Apid apid) const;
  const Places& places(Apid apid) const;
  // It is launched, and another has its CPUs or its memory to itself: a prime or preempting
  // application, or a user who has booked them.
  bool displaced(Apid apid) const;
  bool waits_for_memory(Apid apid) const;
  bool is_in_swap(Apid apid) const;
  std::vector<Apid> gpu_holders() const;
  GpuParking gpu_parking(Apid apid) const;
  Charge memory_charge(Apid apid) const;
  MemoryBudget memory_budget() const;
  // How much the applications may grow together before they have to be measured again.
  Bytes unwatched_growth() const;
  // Why it is posted, or launched and kept from running; empty if it only takes turns.
  std::string reason(Apid apid) const;
  // Of a posted one, with its estimate.
  Wait explain_wait(Apid apid) const;
  // Only for those of which something can be said.
  const std::map<Apid, Estimate>& estimates() const;
  std::string partition(Apid apid) const;
  std::vector<NodeStatus> nodes() const;
  // Without their names, or what only the daemon counts.
  std::vector<UserStatus> users() const;
  std::optional<OutsideTurn> outside_turn() const;
  Capacity capacity() const;

  // Read-only views for the balancer, which is a policy too.
  const State& state() const;
  const Lanes& lanes() const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace psched::gang

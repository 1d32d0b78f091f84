#include "gang/policy/backfill_admission.h"

#include <algorithm>
#include <utility>

#include "gang/policy/earmarking.h"
#include "gang/state/room.h"

namespace psched::gang {

// One walk down the posted list. It makes the earmarks anew, reusing the last pass's where it can.
class BackfillAdmission::Pass {
 public:
  Pass(BackfillAdmission& policy, AdmissionControls& controls)
      : policy_(policy),
        controls_(controls),
        state_(controls.state()),
        search_(state_, policy.overtaking_),
        old_earmarks_(state_.earmarks().begin(), state_.earmarks().end()) {}

  // Returns whether it reached the end of the list.
  bool run() {
    // A search costs in proportion to the machine, so this bounds a pass at a few milliseconds.
    constexpr unsigned kCpusSearched = 1U << 16;
    const unsigned most_searches = std::max(8U, kCpusSearched / state_.machine().cpus().size());
    const std::vector<PostedList::Entry>& entries = state_.posted().entries();
    measure_room();
    std::size_t at = 0;
    while (at < entries.size() && search_.searches() + earmark_searches_ < most_searches) {
      // A launch takes the entry off the list, which brings the next one to this index.
      if (!worth_trying(entries[at]) || !try_launch(*entries[at].app)) ++at;
    }
    const bool complete = at == entries.size();
    // The applications that this pass did not reach keep what they had.
    if (!complete) std::ranges::move(old_earmarks_, back_inserter(earmarks_));
    controls_.set_earmarks(std::move(earmarks_));
    policy_.earmarks_epoch_ = state_.room_epoch();
    return complete;
  }

 private:
  // The most that could fit into some room.
  struct Largest {
    unsigned cpus = 0;
    Bytes memory = 0;

    static Largest in(const Room& room) { return {room.widest(), room.memory.total}; }
    bool covers(const PostedList::Entry& entry) const {
      return entry.cpus <= cpus && entry.memory <= memory;
    }
  };

  // After a launch or a new earmark.
  void measure_room() {
    anywhere_ = Largest::in(open_room(state_, {}));
    beside_earmarks_ = earmarks_.empty() ? anywhere_ : Largest::in(open_room(state_, earmarks_));
    longest_overtaker_ = Duration::max();
    for (const Earmark& earmark : earmarks_) {
      if (policy_.overtaking_.allows_blindly(state_, earmark)) continue;
      longest_overtaker_ = std::min(longest_overtaker_, earmark.wait.value_or(Duration{}));
    }
    may_earmark_ = earmarks_.size() < state_.site().partitions().size();
  }

  // Turns down most of a long list by size alone.
  bool worth_trying(const PostedList::Entry& entry) const {
    return entry.eligible && !entry.waits_for_sweep() &&
           (beside_earmarks_.covers(entry) || entry.in_reservation || may_earmark_ ||
            (anywhere_.covers(entry) && (entry.nested || entry.time <= longest_overtaker_)) ||
            (entry.memory <= anywhere_.memory &&
             search_.preemption().is_open_to(entry.rank, *entry.user, entry.cpus)));
  }

  bool try_launch(const Application& app) {
    std::optional<RoomSearch::Result> found = search_.find(app, earmarks_);
    if (!found) {
      if (try_earmark(app)) measure_room();
      return false;
    }
    Victims victims;
    if (found->way == RoomSearch::Way::overtaking) count_overtaking(app, cpus_of(found->places));
    if (found->way == RoomSearch::Way::preempting) {
      victims = search_.preemption().victims(app);
      preempt_for_gap(controls_, cpus_of(found->places), victims);
    }
    controls_.launch(app, std::move(found->places));
    preempt_for_slots(controls_, app, std::move(victims));
    policy_.tickets_.on_launched(app, state_.posted());
    search_.on_launched();
    measure_room();
    return true;
  }

  void count_overtaking(const Application& app, const CpuSet& cpus) {
    for (const Earmark& earmark : earmarks_) {
      if (earmark.cpus.intersects(cpus) || earmarks_.size() == 1)
        policy_.overtaking_.count(state_, app, earmark);
    }
  }

  // Returns whether it has got one.
  bool try_earmark(const Application& app) {
    const Shape& shape = *app.shape;
    const unsigned partition = shape.options.front().partition;
    if (app.posting.reservation || shape.failed(Attempt::earmarking, state_.room_epoch()) ||
        std::ranges::count(earmarks_, partition, &Earmark::partition) > 0) {
      return false;
    }
    if (keep_old_earmark(app)) return true;

    ++earmark_searches_;
    std::optional<EarmarkPlan> plan = plan_earmark(state_, app);
    if (!plan) {
      shape.note_failure(Attempt::earmarking, state_.room_epoch());
      return false;
    }
    earmarks_.push_back(carry_out(std::move(*plan)));
    // What did not fit beside the partition's old earmark may fit beside the new one.
    const auto replaced = [&](const Earmark& old) { return old.partition == partition; };
    if (std::erase_if(old_earmarks_, replaced) > 0 && !room_changed()) {
      controls_.forget_failed_attempts();
    }
    return true;
  }

  bool keep_old_earmark(const Application& app) {
    const auto old = std::ranges::find(old_earmarks_, app.apid(), &Earmark::apid);
    if (old == old_earmarks_.end() || !permitted_cpus(state_, app.posting).includes(old->cpus)) {
      return false;
    }
    Earmark& earmark = earmarks_.emplace_back(std::move(*old));
    old_earmarks_.erase(old);
    if (room_changed()) {
      if (auto plan = improve_earmark(state_, app, earmark)) earmark = carry_out(std::move(*plan));
    }
    if (room_changed() || earmark.wait) forecast(state_, app, earmark);
    return true;
  }

  Earmark carry_out(EarmarkPlan plan) {
    if (plan.party && plan.party != earmarked_party(state_, plan.earmark)) {
      controls_.move_party_last(*plan.party, state_.site().partitions()[plan.earmark.partition]);
    }
    return std::move(plan.earmark);
  }

  bool room_changed() const { return policy_.earmarks_epoch_ != state_.room_epoch(); }

  BackfillAdmission& policy_;
  AdmissionControls& controls_;
  const State& state_;
  RoomSearch search_;
  std::vector<Earmark> old_earmarks_;
  std::vector<Earmark> earmarks_;  // Of the applications ahead of the one that is being tried.
  unsigned earmark_searches_ = 0;

  // What measure_room() has found.
  Largest anywhere_;
  Largest beside_earmarks_;
  Duration longest_overtaker_{};
  bool may_earmark_ = false;
};

bool BackfillAdmission::admit(AdmissionControls& controls) {
  overtaking_.prune(controls.state());
  tickets_.follow_past_use(controls);
  if (controls.state().posted().eligible() > 0) return Pass(*this, controls).run();
  controls.set_earmarks({});
  return true;
}

std::optional<Places> BackfillAdmission::would_admit(const State& state,
                                                     const Application& app) const {
  std::vector<Earmark> ahead;
  std::ranges::copy_if(state.earmarks(), back_inserter(ahead), [&](const Earmark& earmark) {
    return PostedList::precedes(state.applications().find(earmark.apid), app);
  });
  std::optional<RoomSearch::Result> found = RoomSearch(state, overtaking_).find(app, ahead);
  if (!found) return std::nullopt;
  return std::move(found->places);
}

}  // namespace psched::gang

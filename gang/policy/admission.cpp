#include "gang/policy/admission.h"

#include <algorithm>
#include <span>
#include <utility>

#include "gang/policy/preemption.h"
#include "gang/policy/resizing.h"

namespace psched::gang {
namespace {

// Finds places for one application, given the claims that are ahead of it.
class Entrance {
 public:
  enum class Way : unsigned char { freely, overtaking, preempting };
  struct Offer {
    Places places;
    Way way = Way::freely;
  };

  explicit Entrance(const State& state) : state_(state), preemption_(state) {}

  // After every launch.
  void refresh() { preemption_.refresh(); }
  const Preemption& preemption() const { return preemption_; }
  unsigned attempts() const { return attempts_; }
  void count_attempt() { ++attempts_; }

  std::optional<Offer> offer(const Application& app, std::span<const Claim> ahead) {
    if (app.posting.reservation) ahead = {};
    const auto usual = ahead.empty() ? Attempt::anywhere : Attempt::beside_claims;
    if (auto places = attempt(app, usual, ahead)) return Offer{std::move(*places)};
    if (!ahead.empty() && !failed(*app.shape, Attempt::anywhere) &&
        std::ranges::all_of(ahead, [&](const Claim& claim) { return may_overtake(app, claim); })) {
      if (auto places = attempt(app, Attempt::anywhere, {})) {
        return Offer{std::move(*places), Way::overtaking};
      }
    }
    if (preemption_.is_open_to(PostedList::rank_of(app), *app.user, app.shape->cpus)) {
      if (auto places = attempt(app, Attempt::preempting, ahead)) {
        return Offer{std::move(*places), Way::preempting};
      }
    }
    return std::nullopt;
  }

  bool failed(const Shape& shape, Attempt how) const {
    return shape.memo.failed.at(static_cast<std::size_t>(how)) == state_.round;
  }
  void fail(const Shape& shape, Attempt how) const {
    shape.memo.failed.at(static_cast<std::size_t>(how)) = state_.round;
  }

  static bool ends_in_time(const Application& app, const Claim& claim) {
    return app.request().time && claim.wait && *app.request().time <= *claim.wait;
  }

  // Where the wait is known, only what ends before it may overtake. Where it is not, a few may try
  // their luck.
  bool is_patient(const Claim& claim) const {
    return !claim.wait &&
           std::cmp_less(state_.find(claim.holder).overtaken, state_.site.settings().overtakes);
  }

 private:
  // A batch job never tries its luck: the fit probe has told its batch system to hold back.
  bool may_overtake(const Application& app, const Claim& claim) const {
    return ends_in_time(app, claim) || (!app.posting.batch && is_patient(claim));
  }

  std::optional<Places> attempt(const Application& app, Attempt how, std::span<const Claim> ahead) {
    const Shape& shape = *app.shape;
    // A prime application shares its shape with ordinary ones, but not their limits.
    if (failed(shape, how) && !app.prime) return std::nullopt;
    auto places = search(app, how, ahead);
    if (!places) fail(shape, how);
    return places;
  }

  std::optional<Places> search(const Application& app, Attempt how, std::span<const Claim> ahead) {
    const Shape& shape = *app.shape;
    if (!state_.has_gasid_for(app.posting, ahead) || state_.memory.shortfall() > 0) return {};
    count_attempt();
    Room room = state_.room_for(app.posting, ahead);
    if (how == Attempt::preempting && !preemption_.widen(app, ahead, room)) return std::nullopt;
    if (room.widest() < shape.cpus) return std::nullopt;
    room.yielding = cpus_to_spare(state_, shape.cpus);
    auto places = state_.placer().place(shape, room);
    if (places && app.request().least_pes > 0) widen_into_idle(state_, app.posting, room, *places);
    return places;
  }

  const State& state_;
  Preemption preemption_;
  unsigned attempts_ = 0;
};

class Pass {
 public:
  explicit Pass(State& state)
      : state_(state), entrance_(state), old_claims_(std::exchange(state.claims, {})) {}

  bool run() {
    // A search costs in proportion to the machine, so this bounds a pass at a few milliseconds.
    constexpr unsigned kCpusSearched = 1U << 16;
    const unsigned most_attempts = std::max(8U, kCpusSearched / state_.machine.cpus().size());
    const auto& entries = state_.posted.entries();
    measure_room();
    std::size_t at = 0;
    while (at < entries.size() && entrance_.attempts() < most_attempts) {
      const PostedList::Entry& entry = entries[at];
      if (entry.shape == nullptr || !worth_trying(entry) || !try_launch(*entry.app)) ++at;
    }
    return finish(at == entries.size());
  }

 private:
  // After a launch or a new claim.
  void measure_room() {
    widest_ = state_.open_room({}).widest();
    widest_beside_claims_ =
        state_.claims.empty() ? widest_ : state_.open_room(state_.claims).widest();
    longest_overtaker_ = Duration::max();
    for (const Claim& claim : state_.claims) {
      if (entrance_.is_patient(claim)) continue;
      longest_overtaker_ = std::min(longest_overtaker_, claim.wait.value_or(Duration{}));
    }
  }

  // Turns down most of a long list by size alone.
  bool worth_trying(const PostedList::Entry& entry) const {
    return entry.cpus <= widest_beside_claims_ || entry.in_reservation ||
           (entry.cpus <= widest_ && entry.time <= longest_overtaker_) ||
           state_.claims.size() < state_.site.partitions().size() ||
           entrance_.preemption().is_open_to(entry.rank, *entry.user, entry.cpus);
  }

  bool try_launch(Application& app) {
    auto offer = entrance_.offer(app, state_.claims);
    if (!offer) {
      const std::size_t claims = state_.claims.size();
      claim_for(app);
      if (state_.claims.size() > claims) measure_room();
      return false;
    }
    if (offer->way == Entrance::Way::overtaking) count_overtaking(app, cpus_of(offer->places));

    const auto victims = offer->way == Entrance::Way::preempting
                             ? entrance_.preemption().victims(app)
                             : std::vector<Application*>{};
    state_.posted.serve(app);
    state_.actions.emplace_back(Launch{app.apid(), offer->places});
    if (!victims.empty()) clear_seat(state_, cpus_of(offer->places), victims);
    state_.launch(app, std::move(offer->places));
    if (app.prime) state_.prime_cpus |= app.cpus;
    preempt(state_, app, victims);
    entrance_.refresh();
    measure_room();
    return true;
  }

  void count_overtaking(const Application& app, const CpuSet& cpus) {
    for (const Claim& claim : state_.claims) {
      const bool in_its_way = claim.cpus.intersects(cpus) || state_.claims.size() == 1;
      if (in_its_way && !Entrance::ends_in_time(app, claim)) ++state_.find(claim.holder).overtaken;
    }
  }

  void claim_for(const Application& app) {
    const Shape& shape = *app.shape;
    const unsigned partition = shape.options.front().partition;
    if (app.posting.reservation || entrance_.failed(shape, Attempt::claiming) ||
        std::ranges::count(state_.claims, partition, &Claim::partition) > 0) {
      return;
    }
    const auto old = std::ranges::find(old_claims_, app.apid(), &Claim::holder);
    if (old != old_claims_.end() && state_.permitted(app.posting).includes(old->cpus)) {
      const bool room_changed = state_.claims_round != state_.round;
      if (room_changed) renew_claim(state_, app, *old);
      if (room_changed || old->wait) estimate_wait(state_, app, *old);
      state_.claims.push_back(std::move(*old));
      old_claims_.erase(old);
      return;
    }
    entrance_.count_attempt();
    if (auto claim = stake_claim(state_, app)) {
      state_.claims.push_back(std::move(*claim));
      forget_failures_beside(partition);
    } else {
      entrance_.fail(shape, Attempt::claiming);
    }
  }

  // What did not fit beside the partition's old claim may fit beside the new one.
  void forget_failures_beside(unsigned partition) {
    const auto same = [&](const Claim& claim) { return claim.partition == partition; };
    if (std::erase_if(old_claims_, same) > 0 && state_.claims_round == state_.round) ++state_.round;
  }

  bool finish(bool complete) {
    for (Claim& claim : old_claims_) {
      if (!complete && !state_.find(claim.holder).launched)
        state_.claims.push_back(std::move(claim));
    }
    state_.claims_round = state_.round;
    return complete;
  }

  State& state_;
  Entrance entrance_;
  std::vector<Claim> old_claims_;
  unsigned widest_ = 0;
  unsigned widest_beside_claims_ = 0;
  Duration longest_overtaker_{};
};

}  // namespace

bool admit_posted(State& state) {
  if (state.posted.eligible() > 0) return Pass(state).run();
  state.claims.clear();
  return true;
}

std::optional<Places> would_admit(const State& state, const Application& app) {
  std::vector<Claim> ahead;
  for (const Claim& claim : state.claims) {
    if (PostedList::precedes(state.find(claim.holder), app)) ahead.push_back(claim);
  }
  auto offer = Entrance(state).offer(app, ahead);
  if (!offer) return std::nullopt;
  return std::move(offer->places);
}

}  // namespace psched::gang

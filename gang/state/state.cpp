// State's operations on the machine as a whole. Those on one application are in
// state_applications.cpp.
#include "gang/state/state.h"

#include <algorithm>
#include <utility>

#include "config/error.h"

namespace psched::gang {

State::State(const Hardware& hardware, const Settings& settings)
    : machine_(hardware, settings),
      site_(machine_, settings),
      resources_(machine_, site_),
      parties_(applications_) {}

void State::note_room_freed() {
  start_room_epoch();
  note_change();
}

std::shared_ptr<const Shape> State::shape_of(const Posting& posting) const {
  std::optional<Bounds> bounds;
  if (posting.reservation) {
    const ReservationRecord& reserved = resources_.reservation(*posting.reservation);
    bounds = {fmt::format("reservation {}", *posting.reservation), reserved.cpu_use.slots};
    if (reserved.limits_memory) bounds->memory = room_of(reserved.memory, machine_);
  } else if (auto known = shapes_.find(posting)) {
    return known;
  }
  return std::make_shared<Shape>(machine_, site_, posting, bounds);
}

std::shared_ptr<const Shape> State::cached_shape_of(const Posting& posting) {
  auto shape = shape_of(posting);
  const bool is_new = shape.use_count() == 1;
  if (is_new && !posting.reservation) shapes_.keep(shape);
  return shape;
}

void State::reshape(Application& app) {
  try {
    app.shape = cached_shape_of(app.posting);
  } catch (const Error& error) {
    app.shape.reset();
    send_terminate(app, fmt::format("it can no longer be placed: {}", error.what()));
  }
}

// After a change to what requests mean on this machine.
void State::reshape_posted() {
  shapes_.clear();
  earmarks_.clear();
  posted_.amend_all([&](const Application& app) { reshape(edit(app)); });
  note_room_freed();
}

void State::configure(const Settings& settings) {
  site_.configure(settings);
  resources_.refresh();
  update_all_ledgers();
  reshape_posted();
}

void State::set_sharing(Sharing sharing) {
  sharing_ = sharing;
  update_all_ledgers();
}

void State::update_all_ledgers() {
  for (Application* app : applications_.edit_launched()) update_ledgers(*app);
  needs_regrouping_ = true;
}

void State::set_node_attributes(Nid nid, const NodeAttributes& attributes) {
  const bool relabelled = site_.attributes(nid).labels != attributes.labels;
  site_.set_attributes(nid, attributes);
  if (relabelled) reshape_posted();
  note_room_freed();
}

void State::set_outside_load(const std::map<Cpu, double>& cpus, const MemoryUse& memory) {
  // What is measured on this host says nothing of a machine that is read from a description.
  if (machine_.described()) return;
  resources_.set_outside(cpus, memory);
  note_room_freed();
}

void State::set_weighted(bool weighted) {
  shares_.set_weighted(weighted);
  update_all_ledgers();
}

void State::set_weight(UserId uid, double weight) {
  const double before = shares_.of(uid).weight;
  if (weight == before) return;
  shares_.set_weight(uid, weight);
  set_share(uid, applications_.user(uid).share / before * weight);
}

void State::set_share(UserId uid, double share) {
  if (applications_.user(uid).share == share) return;
  applications_.set_share(uid, share);
  needs_regrouping_ = true;
  note_change();
}

void State::book(ResId id, UserId uid, const NodeSet& nodes, Time start, Time end) {
  site_.book(id, uid, nodes, start, end);
  note_change();
}

void State::reserve(ResId id, const Request& request, const Places& places) {
  resources_.add_reservation(id, request, places);
  note_change();
}

void State::release(ResId id) {
  if (!site_.cancel(id)) resources_.remove_reservation(id);
  note_room_freed();
}

void State::begin_decision(Time now) {
  now_ = now;
  if (site_.advance(now)) note_room_freed();
}

void State::end_decision(bool complete) {
  if (needs_decision_) ++version_;
  needs_decision_ = !complete;
}

std::vector<Action> State::take_actions() { return std::exchange(actions_, {}); }

void State::update_blocked() {
  std::vector<const Application*> primes;
  CpuSet prime_cpus;
  for (const Application* app : launched()) {
    if (!app->prime || app->suspended) continue;
    primes.push_back(app);
    prime_cpus |= app->cpus;
  }
  if (!prime_cpus.includes(prime_cpus_)) note_room_freed();
  prime_cpus_ = std::move(prime_cpus);

  for (Application* app : applications_.edit_launched()) {
    std::optional<Apid> by_prime;
    for (const Application* prime : primes) {
      if (app->prime && prime->apid() >= app->apid()) break;  // Of two prime ones, the older runs.
      if (prime->cpus.intersects(app->cpus)) by_prime = prime->apid();
    }
    const bool by_booking = !app->prime && site_.booked_against(app->posting.uid, app->cpus);
    if (by_prime == app->blocked_by_prime && by_booking == app->blocked_by_booking) continue;
    app->blocked_by_prime = by_prime;
    app->blocked_by_booking = by_booking;
    update_ledgers(*app);
  }
}

void State::set_earmarks(std::vector<Earmark> earmarks) {
  earmarks_ = std::move(earmarks);
  std::erase_if(earmarks_, [&](const Earmark& earmark) {
    return !applications_.contains(earmark.apid) || applications_.find(earmark.apid).launched;
  });
}

void State::drop_earmark(const Application& app) {
  std::erase_if(earmarks_, [&](const Earmark& earmark) { return earmark.apid == app.apid(); });
}

void State::reissue_tickets(const std::function<Ticket(const Application&)>& ticket_for) {
  posted_.reorder([&](const Application& app) { edit(app).ticket = ticket_for(app); });
}

void State::move_party_last(unsigned party, const Partition& partition) {
  parties_.move_last(party, partition);
  needs_regrouping_ = true;
}

bool State::set_parties(std::span<const PartyList> lanes) {
  needs_regrouping_ = false;
  const bool changed = parties_.assign(lanes);
  if (changed) start_room_epoch();
  return changed;
}

}  // namespace psched::gang

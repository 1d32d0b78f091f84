// State's operations on the machine as a whole. Those on one application are in
// state_applications.cpp, state_memory.cpp and state_gpus.cpp.
#include "gang/state/state.h"

#include <algorithm>
#include <utility>

#include "config/error.h"

namespace psched::gang {

State::State(const Hardware& hardware, const Settings& settings)
    : machine_(hardware, settings),
      site_(machine_, settings),
      resources_(machine_, site_),
      parties_(applications_),
      pools_(machine_, site_) {
  pools_.configure(settings);
}

const Account& State::account(UserId uid) const {
  static const Account kNewUser;
  const auto found = accounts_.find(uid);
  return found == accounts_.end() ? kNewUser : found->second;
}

double State::width_of(const Application& app) const {
  const unsigned cpus = app.shape ? app.shape->cpus : std::max(app.cpus.size(), 1U);
  return std::max<double>(cpus, gpus_in_cpus(app));
}

Duration State::longest_short_time(const Application& app) const {
  return std::chrono::floor<Duration>(site_.settings().short_work() * machine_.cpus().size() /
                                      width_of(app));
}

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
  posted_.amend(posted_.of({}), [&](const Application& app) { reshape(edit(app)); });
  note_room_freed();
}

void State::configure(const Settings& settings) {
  site_.configure(settings);
  pools_.configure(settings);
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

// What is measured on this host says nothing of a machine that is read from a description.
void State::set_outside_load(const std::map<Cpu, double>& cpus) {
  if (machine_.described()) return;
  resources_.set_outside(cpus);
  note_room_freed();
}

void State::set_outside_memory(const MemoryUse& memory, Bytes usable_swap) {
  if (machine_.described()) return;
  resources_.set_outside(memory, usable_swap);
  note_room_freed();
}

void State::set_weight(UserId uid, double weight) {
  Account& account = accounts_[uid];
  const double before = std::exchange(account.weight, weight);
  if (weight != before) set_share(uid, account.share / before * weight);
}

void State::charge(UserId uid, Duration cpu_time) {
  Account& account = accounts_[uid];
  account.cpu_time += to_seconds(cpu_time);
  account.past_cpu_time += to_seconds(cpu_time);
}

// What was posted before anything was known of its kind has only a guess.
void State::remember_run(UserId uid, const std::string& program, unsigned width, Duration time) {
  if (accounts_[uid].history.add(program, width, time))
    posted_.amend(posted_.of(uid), [&](const Application& app) { predict(edit(app)); });
}

void State::age_accounts(Duration span) {
  const double left_of_use = left_after(span, site_.settings().half_life);
  const double left_of_short_work = left_after(span, std::chrono::hours(1));
  const double cpus_per_byte =
      machine_.cpus().size() / static_cast<double>(site_.summary().memory.total);
  charge_gpu_time(span);
  for (auto& [uid, account] : accounts_)
    account.age(span, left_of_use, left_of_short_work, cpus_per_byte);
}

void State::set_share(UserId uid, double share) {
  if (std::exchange(accounts_[uid].share, share) == share) return;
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
  if (now_ != Time() && now > now_) age_accounts(now - now_);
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
  const Applications unusual = applications_.displaced_or_prime();
  for (const Application* app : unusual) {
    if (!app->prime || app->suspended) continue;
    primes.push_back(app);
    prime_cpus |= app->cpus;
  }
  if (!prime_cpus.includes(prime_cpus_)) note_room_freed();
  prime_cpus_ = std::move(prime_cpus);
  if (unusual.empty() && site_.bookings().empty()) return;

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

void State::drop_earmark(const Application& app) {
  std::erase_if(earmarks_, [&](const Earmark& earmark) { return earmark.apid == app.apid(); });
}

void State::set_next_in_line(std::vector<const Application*> gangs, std::vector<Apid> tokens) {
  next_in_line_ = std::move(gangs);
  needs_regrouping_ |= tokens != tokens_;
  tokens_ = std::move(tokens);
}

void State::set_parties(std::span<const PartyList> lanes) {
  needs_regrouping_ = false;
  parties_.assign(lanes);
}

}  // namespace psched::gang

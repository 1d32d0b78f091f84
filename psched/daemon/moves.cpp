#include "psched/daemon/moves.h"

#include <unistd.h>

#include <cmath>

#include "config/spelling.h"
#include "kernel_iface/clock.h"
#include "kernel_iface/realtime.h"
#include "psched/daemon/log.h"

namespace psched::daemon {
namespace {

// A few pages are always pinned or busy, so a move is whole when this share is local.
constexpr double kLocalEnough = 0.99;

// Between its Start and its report of them, PEs are binding themselves to the places in that Start.
// One that never reports must not hold up a drain, or the balancer.
bool can_move(const Application& app) {
  constexpr auto kTimeToStart = std::chrono::seconds(5);
  return app.phase == Phase::launched && !app.move &&
         (!app.start_sent || !app.entry.pids.empty() ||
          app.in_slices(kernel::now()) > kTimeToStart);
}

std::string where(const gang::Places& places) {
  const NodeSet nodes = gang::nodes_of(places);
  const CpuSet cpus = gang::cpus_of(places);
  return fmt::format("{} {} ({} {})", nodes.size() == 1 ? "node" : "nodes", format_ids(nodes),
                     cpus.size() == 1 ? "CPU" : "CPUs", format_ids(cpus));
}

std::string account_of_move(const Application& app, const migrate::Outcome& outcome,
                            Duration took) {
  const std::string here = where(app.entry.places);
  if (!outcome.arrived) {
    return fmt::format("application {} did not move, and runs on where it was, on {}: {}",
                       app.apid(), here, outcome.trouble);
  }
  std::string text = fmt::format("application {} now runs on {}", app.apid(), here);
  if (outcome.after.total == 0) return text;
  text += fmt::format("; {} moved in {}, and {:.1f}% of its memory is local",
                      describe_size(outcome.moved), format_duration(took),
                      std::floor(1000 * outcome.after.local_share()) / 10);
  if (outcome.after.astray == 0) return text;
  return text + fmt::format("; {} stayed behind on NUMA node {}: {}",
                            counted(outcome.after.astray / getpagesize(), "page"),
                            format_ids(outcome.after.astray_on), outcome.trouble);
}

}  // namespace

Moves::~Moves() {
  for (auto& [apid, move] : under_way_) move.progress->abandoned = true;
}

void Moves::handle(const ClientPtr& client, const protocol::Migrate& request) {
  core_.require_administrator(client->peer(), "migrate an application");
  Application& app = core_.living(request.apid);
  if (app.phase == Phase::posted) {
    throw Rejection(protocol::Cause::busy,
                    "application {} is posted, and has no place to move from", app.apid());
  }
  if (!can_move(app)) {
    throw Rejection(protocol::Cause::busy, "application {} is {}; try again in a moment",
                    app.apid(), app.move ? "being moved already" : "starting");
  }
  const gang::Places to = core_.scheduler.plan_move(app.apid(), request.nodes);
  if (to == app.entry.places) {
    return client->reply(
        protocol::Done{fmt::format("application {} is on {} already", app.apid(), where(to))});
  }
  begin(app, to, fmt::format("{} asked for it", client->user_name()), client);
}

// One at a time: the balancer prices each move by how the last ones went.
void Moves::balance(Time now) {
  std::erase_if(known_to_balancer_, [this](Apid apid) {
    if (core_.find(apid) != nullptr) return false;
    balancer_.forget(apid);
    return true;
  });
  put_off_ = false;
  if (balancing_) return;
  if (const auto move = balancer_.propose(core_.scheduler, now)) {
    Application& app = core_.living(move->apid);
    put_off_ = !can_move(app);
    if (put_off_) return;
    begin(app, move->to, move->why, nullptr);
    balancing_ = true;
  }
  if (!under_way_.empty()) return;
  for (Task& task : std::exchange(at_rest_, {})) core_.when_settled(std::move(task));
}

// Whatever ends a move, or lets one that was put off begin, has the daemon settle anyway.
std::optional<Time> Moves::next_look() const {
  return balancing_ || put_off_ ? std::nullopt : balancer_.next_look();
}

void Moves::when_at_rest(Task task) {
  at_rest_.push_back(std::move(task));
  core_.changed();
}

void Moves::begin(Application& app, const gang::Places& to, const std::string& why,
                  ClientPtr asker) {
  const Apid apid = app.apid();
  core_.scheduler.begin_move(apid, to);
  log::info("moving application {} from {} to {}: {}", apid, where(app.entry.places), where(to),
            why);
  app.bound_for = to;
  app.move = std::make_shared<migrate::Progress>();
  app.entry.unsettled = true;
  core_.save(app);
  core_.keep_track(app);
  under_way_[apid] = {std::move(asker), app.move, kernel::now()};
  core_.when_settled([this, apid] { carry_out(apid); });
}

// The slicer has frozen it by now.
void Moves::carry_out(Apid apid) {
  const Application* app = core_.find(apid);
  if (app == nullptr || !app->alive()) return finish(apid, {});
  if (core_.setup.hardware.described) return finish(apid, {.arrived = true});

  const Entry& entry = app->entry;
  // An OpenMP runtime aborts if it cannot bind a new thread where it planned to at start-up.
  const CpuSet tolerated =
      entry.pins_itself && app->start_sent ? gang::cpus_of(entry.first_places) : CpuSet();
  const migrate::Relocation relocation{entry.places, app->bound_for, entry.pids,
                                       app->request().strict_memory, tolerated};
  under_way_.at(apid).thread =
      std::jthread([this, relocation, gang = app->gang, progress = app->move] {
        pthread_setname_np(pthread_self(), "mover");
        if (relocation.changes_numa()) kernel::run_ordinarily();
        const migrate::Outcome outcome = migrate::carry_out(gang->team(), relocation, *progress);
        core_.loop.post([this, apid = gang->apid(), outcome] { finish(apid, outcome); });
      });
}

void Moves::finish(Apid apid, const migrate::Outcome& outcome) {
  const auto ended = under_way_.extract(apid);
  const UnderWay& move = ended.mapped();
  if (!move.asker) balancing_ = false;
  core_.changed();

  Application* app = core_.find(apid);
  const bool alive = app != nullptr && app->alive();
  const Duration took = kernel::now() - move.began;
  if (alive) record(*app, outcome, move.began);
  const std::string text = alive
                               ? account_of_move(*app, outcome, took)
                               : fmt::format("application {} ended while it was being moved", apid);
  const bool whole = alive && outcome.arrived && outcome.after.local_share() >= kLocalEnough;
  log::write(whole || !alive ? LogLevel::info : LogLevel::warning, text);
  if (alive && outcome.arrived) core_.announce(*app, protocol::Change::migrated, text);
  if (!move.asker) return;
  core_.reply_when_settled(move.asker, whole ? protocol::FromDaemon(protocol::Done{text})
                                             : protocol::Failure{protocol::Cause::busy, text});
}

void Moves::record(Application& app, const migrate::Outcome& outcome, Time began) {
  const Time now = kernel::now();
  core_.scheduler.end_move(app.apid(), outcome.arrived);
  balancer_.report(app.apid(), outcome.arrived, outcome.moved, now - began, now);
  known_to_balancer_.insert(app.apid());
  app.move.reset();
  app.entry.unsettled = false;
  if (outcome.arrived) {
    app.entry.places = std::move(app.bound_for);
    if (!app.start_sent) app.entry.first_places = app.entry.places;
    ++app.entry.migrations;
    ++core_.counters.migrations;
    core_.slices.add_move(app.apid(), gang::cpus_of(app.entry.places), began, now);
    if (outcome.after.total > 0) app.memory.local_share = outcome.after.local_share();
  }
  core_.save(app);
  core_.keep_track(app);
  if (std::exchange(app.signalled_in_move, false)) lifecycle_.force_slice(app);
}

}  // namespace psched::daemon

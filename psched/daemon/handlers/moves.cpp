#include "psched/daemon/handlers/moves.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "config/spelling.h"
#include "psched/daemon/runtime/log.h"

namespace psched::daemon {
namespace {

// A few pages are always pinned or busy, so a move is whole when this share is local.
constexpr double kLocalEnough = 0.99;

// Between its Start and its report of them, PEs are binding themselves to the places in that Start.
// One that never reports must not hold up a drain, or the balancer.
bool can_move(const Application& app, Time now) {
  constexpr auto kTimeToStart = std::chrono::seconds(5);
  const bool binding =
      has_started(app.state()) && app.record.pids.empty() && app.in_slices(now) <= kTimeToStart;
  return is_sliced(app.state()) && !app.move && !app.joining && !binding && !app.in_dump;
}

std::string where(const gang::Places& places) {
  const NodeSet nodes = gang::nodes_of(places);
  const CpuSet cpus = gang::cpus_of(places);
  return fmt::format("{} {} ({} {})", nodes.size() == 1 ? "node" : "nodes", format_ids(nodes),
                     cpus.size() == 1 ? "CPU" : "CPUs", format_ids(cpus));
}

std::string describe_outcome(const Application& app, const migrate::Outcome& outcome,
                             Duration took) {
  const std::string here = where(app.record.places);
  if (!outcome.arrived) {
    return fmt::format("application {} did not move, and runs on where it was, on {}: {}",
                       app.apid(), here, outcome.trouble);
  }
  std::string text = fmt::format("application {} now runs on {}", app.apid(), here);
  if (outcome.after.total == 0) return text;
  text += fmt::format("; {} moved in {}, and {:.1f}% of its memory is local",
                      describe_size(outcome.moved), format_duration(took),
                      std::floor(1000 * outcome.after.local_share()) / 10);
  if (outcome.after.remote == 0) return text;
  return text + fmt::format("; {} stayed behind on NUMA node {}: {}",
                            counted(outcome.after.remote / getpagesize(), "page"),
                            format_ids(outcome.after.remote_on), outcome.trouble);
}

}  // namespace

Moves::Moves(Dependencies dependencies) : deps_(dependencies) {
  deps_.apps.on_removal([this](Apid apid) { balancer_.forget(apid); });
}

void Moves::handle(const ClientPtr& client, const protocol::Migrate& request) {
  deps_.authority.require_administrator(client->peer(), "migrate an application");
  Application& app = deps_.apps.living(request.apid);
  if (app.record.places.empty()) {
    throw Rejection(protocol::Cause::busy, "application {} is {}, and has no place to move from",
                    app.apid(), app.record.is_stored() ? "checkpointed" : "posted");
  }
  if (app.joining) {
    return deps_.lifecycle.after_joining(
        app, [=, this] { client->serve([&] { handle(client, request); }); });
  }
  if (!can_move(app, deps_.loop.now())) {
    const char* doing = app.in_dump ? "being checkpointed" : "starting";
    throw Rejection(protocol::Cause::busy, "application {} is {}; try again in a moment",
                    app.apid(), app.move ? "being moved already" : doing);
  }
  const gang::Places to = deps_.scheduler.plan_move(app.apid(), request.nodes);
  if (to == app.record.places) {
    return client->reply(
        protocol::Done{fmt::format("application {} is on {} already", app.apid(), where(to))});
  }
  begin(app, to, fmt::format("{} asked for it", client->user_name()), client);
  deps_.audit.record(*client, app, fmt::format("moved application {} to {}", app.apid(), where(to)),
                     request.reason, Audit::Weight::affects_others);
}

// One at a time: the balancer prices each move by how the last ones went.
void Moves::balance(Time now) {
  postponed_ = false;
  if (balancer_is_moving()) return;
  if (const auto move = balancer_.propose(deps_.scheduler, now)) {
    Application& app = deps_.apps.living(move->apid);
    postponed_ = !can_move(app, now);
    if (postponed_) return;
    deps_.lifecycle.guard(app.apid(), [&] { begin(app, move->to, move->why, nullptr); });
  }
  if (!under_way_.empty()) return;
  for (Task& task : std::exchange(when_idle_, {})) deps_.changes.when_applied(std::move(task));
}

bool Moves::balancer_is_moving() const {
  return std::ranges::any_of(under_way_, [](const auto& move) { return !move.second.asker; });
}

// Whatever ends a move, or lets one that was postponed begin, is a change in its own right.
std::optional<Time> Moves::next_look() const {
  constexpr auto kProgressPeriod = std::chrono::milliseconds(100);
  const auto balancers = balancer_is_moving() || postponed_ ? std::nullopt : balancer_.next_look();
  if (under_way_.empty()) return balancers;
  return std::min(deps_.loop.now() + kProgressPeriod, balancers.value_or(Time::max()));
}

void Moves::when_idle(Task task) {
  when_idle_.push_back(std::move(task));
  deps_.changes.note();
}

void Moves::begin(Application& app, const gang::Places& to, const std::string& why,
                  ClientPtr asker) {
  const Apid apid = app.apid();
  deps_.scheduler.begin_move(apid, to);
  log::info("moving application {} from {} to {}: {}", apid, where(app.record.places), where(to),
            why);
  app.move = {to, std::make_shared<migrate::Progress>()};
  app.record.needs_rebind = true;
  deps_.apps.save(app);
  deps_.usage.measure(app);
  under_way_[apid] = {std::move(asker), deps_.loop.now()};
  deps_.changes.when_applied(
      [this, apid] { deps_.floater.put_back(apid, [this, apid] { carry_out(apid); }); });
}

// The slicer has frozen it by now, unless it runs while it moves.
void Moves::carry_out(Apid apid) {
  const Application* app = deps_.apps.find_sliced(apid);
  if (app == nullptr) return finish(apid, {});
  if (deps_.hardware.described) return finish(apid, {.arrived = true});

  const AppRecord& record = app->record;
  // An OpenMP runtime aborts if it cannot bind a new thread where it planned to at start-up.
  const CpuSet tolerated = record.pins_itself && has_started(app->state())
                               ? gang::cpus_of(record.first_places)
                               : CpuSet();
  try {
    deps_.kernel.move(
        app->gang->shared_team(),
        {record.places, app->move.value().to, record.pids, app->request().strict_memory, tolerated},
        app->move.value().progress,
        [this, apid](const migrate::Outcome& outcome) { finish(apid, outcome); });
  } catch (const std::exception& error) {
    finish(apid, {.trouble = error.what()});
  }
}

void Moves::finish(Apid apid, const migrate::Outcome& outcome) {
  const auto ended = under_way_.extract(apid);
  const UnderWay& move = ended.mapped();
  deps_.changes.note();

  Application* app = deps_.apps.find(apid);
  const bool alive = app != nullptr && app->alive();
  const Duration took = deps_.loop.now() - move.began;
  if (alive) deps_.lifecycle.guard(apid, [&] { record_outcome(*app, outcome, move.began); });
  const std::string text = alive
                               ? describe_outcome(*app, outcome, took)
                               : fmt::format("application {} ended while it was being moved", apid);
  const bool whole = alive && outcome.arrived && outcome.after.local_share() >= kLocalEnough;
  log::write(whole || !alive ? LogLevel::info : LogLevel::warning, text);
  if (alive && outcome.arrived) deps_.followers.announce(apid, protocol::Change::migrated, text);
  if (!move.asker) return;
  deps_.changes.reply_when_applied(move.asker,
                                   whole ? protocol::FromDaemon(protocol::Done{text})
                                         : protocol::Failure{protocol::Cause::busy, text});
}

void Moves::record_outcome(Application& app, const migrate::Outcome& outcome, Time began) {
  const Time now = deps_.loop.now();
  AppRecord& record = app.record;
  deps_.scheduler.end_move(app.apid(), outcome.arrived);
  balancer_.report(app.apid(), outcome.arrived, outcome.moved, now - began, now);
  gang::Places to = std::exchange(app.move, std::nullopt).value().to;
  record.needs_rebind = false;
  if (outcome.arrived) {
    record.places = std::move(to);
    if (!has_started(app.state())) record.first_places = record.places;
    ++record.migrations;
    ++done_;
    deps_.slices.add_move(app.apid(), gang::cpus_of(record.places), began, now);
    if (outcome.after.total > 0)
      deps_.usage.set_local_share(app.apid(), outcome.after.local_share());
  }
  deps_.apps.save(app);
  deps_.usage.measure(app);
}

}  // namespace psched::daemon

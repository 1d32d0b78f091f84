#include "psched/daemon/publisher.h"

#include <unistd.h>

#include "config/text.h"
#include "config/version.h"
#include "kernel_iface/clock.h"

namespace psched::daemon {

Publisher::Publisher(Core& core)
    : core_(core),
      up_since_(kernel::now()),
      status_(core.setup.directory.status(), core.roll.spare()),
      capacity_(core.setup.directory.capacity(), core.roll.spare()) {
  publish();
}

void Publisher::publish() {
  constexpr int kRestPerSnapshot = 4;
  const Duration worked_before = kernel::thread_cpu_time();
  status_.publish(snapshot());
  capacity_.publish(core_.scheduler.capacity());
  const Duration work = kernel::thread_cpu_time() - worked_before;
  // A timer would cost more than it saves for a small one.
  rested_ = work < Duration(200) ? Time() : kernel::now() + work * kRestPerSnapshot;
}

gang::Snapshot Publisher::snapshot() const {
  const Time now = kernel::now();
  gang::Snapshot shown{.version = std::string(version()),
                       .host = core_.setup.hardware.host,
                       .backend = std::string(name_of(core_.setup.backend.kind())),
                       .caveats = caveats(),
                       .personal = core_.setup.personal,
                       .daemon_pid = getpid(),
                       .last_apid = core_.archive.last_apid(),
                       .up_since = up_since_,
                       .taken = now,
                       .taken_wall = kernel::wall_now(),
                       .slice = core_.settings.slice(),
                       .nodes = core_.scheduler.nodes(),
                       .parties = core_.scheduler.parties(),
                       .counters = core_.counters};
  const std::vector<Apid> posted = core_.scheduler.posted();
  shown.posted.reserve(posted.size());
  for (const Apid apid : posted)
    shown.posted.push_back(status_of(core_.applications.at(apid), now));
  for (const auto& [apid, app] : core_.applications) {
    if (app.alive() && app.phase != Phase::posted) shown.launched.push_back(status_of(app, now));
  }
  for (const auto& [id, one] : core_.standing.reservations) shown.reservations.push_back(one);
  for (const auto& [id, one] : core_.standing.bookings) shown.bookings.push_back(one);
  return shown;
}

std::vector<std::string> Publisher::caveats() const {
  std::vector<std::string> sentences = core_.setup.backend.caveats();
  if (core_.setup.personal) {
    sentences.emplace_back(
        "This is a personal daemon: it cannot coordinate with other users' applications.");
  }
  if (core_.setup.hardware.described) {
    sentences.emplace_back("The machine is only described: processes are sliced, but not bound.");
  }
  if (!core_.archive.trouble().empty()) {
    sentences.push_back(
        printable(fmt::format("Nothing is being stored: {}.", core_.archive.trouble())));
  }
  return sentences;
}

gang::AppStatus Publisher::status_of(const Application& app, Time now) const {
  const Entry& entry = app.entry;
  gang::AppStatus status{.apid = app.apid(),
                         .uid = app.uid(),
                         .gid = entry.gid,
                         .user = entry.posting.user,
                         .domain = entry.terms.domain,
                         .limits = entry.terms.listed,
                         .job = printable(entry.terms.job),
                         .session = entry.session,
                         .resid = entry.posting.reservation.value_or(ResId(number(app.apid()))),
                         .partition = app.scheduled() ? core_.scheduler.partition(app.apid()) : "",
                         .priority = app.request().priority,
                         .prime = entry.prime,
                         .places = entry.places,
                         .pids = entry.pids,
                         .posted = entry.posting.posted,
                         .started = entry.started,
                         .in_slices = app.in_slices(now),
                         .time_limit = app.request().time,
                         .resident = app.memory.resident,
                         .local_share = app.memory.local_share,
                         .migrations = entry.migrations};
  std::tie(status.state, status.reason) = state_of(app);
  for (std::size_t at = 0; at < entry.programs.size(); ++at) {
    const gang::Part& part = app.request().parts.at(at);
    status.commands.push_back(
        {entry.programs[at], part.pes, part.depth, part.pes_per_node, part.memory_per_pe});
  }
  if (app.move) {
    const Bytes total = app.move->total;
    status.move = {gang::nodes_of(entry.places), gang::nodes_of(app.bound_for),
                   std::min<Bytes>(app.move->moved, total), total};
  }
  return status;
}

std::pair<gang::AppState, std::string> Publisher::state_of(const Application& app) const {
  using gang::AppState;
  const Holds& holds = app.entry.holds;
  if (app.move) return {AppState::migrating, "it is being moved"};
  if (holds.any()) return {AppState::suspended, describe(holds)};
  if (app.phase == Phase::adrift) {
    return {AppState::running, "it is not sliced, as its CPUs are no longer in /Machine/Cpus"};
  }
  std::string reason = printable(core_.scheduler.reason(app.apid()));
  if (app.phase == Phase::posted) return {AppState::posted, std::move(reason)};
  if (app.gang && app.gang->running()) {
    return {AppState::running, app.asleep ? "asleep, so others run beside it" : ""};
  }
  if (reason.empty()) reason = app.gang ? "waiting for its slice" : "its apteam is being made";
  return {AppState::waiting, std::move(reason)};
}

}  // namespace psched::daemon

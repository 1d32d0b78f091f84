#include "psched/daemon/status/status_report.h"

#include <unistd.h>

#include "config/text.h"
#include "config/version.h"

namespace psched::daemon {

gang::Snapshot StatusReport::snapshot() const {
  const Time now = use_.loop.now();
  gang::Snapshot shown{.version = std::string(version()),
                       .host = use_.setup.hardware.host,
                       .backend = use_.kernel.backend_name(),
                       .caveats = caveats(),
                       .personal = use_.setup.personal,
                       .daemon_pid = getpid(),
                       .last_apid = use_.storage.last_apid(),
                       .up_since = up_since_,
                       .taken = now,
                       .taken_wall = use_.loop.wall_now(),
                       .slice = use_.settings.slice(),
                       .nodes = use_.scheduler.nodes(),
                       .parties = use_.scheduler.parties(),
                       .counters = use_.counters(),
                       .users = use_.accounts.status(),
                       .outside = use_.outside.heaviest(),
                       .jobs = use_.detached.count_unfinished()};
  const std::vector<Apid> posted = use_.scheduler.posted();
  shown.posted.reserve(posted.size());
  for (const Apid apid : posted) shown.posted.push_back(status_of(use_.apps.all().at(apid), now));
  for (const auto& [apid, app] : use_.apps.all()) {
    if (!app.alive() || is_posted(app.state())) continue;
    (app.record.places.empty() ? shown.posted : shown.launched).push_back(status_of(app, now));
  }
  const std::map<Apid, gang::Estimate> estimates = use_.scheduler.estimates();
  for (auto* list : {&shown.posted, &shown.launched}) {
    for (gang::AppStatus& app : *list) {
      if (const auto found = estimates.find(app.apid); found != estimates.end())
        app.estimate = found->second;
    }
  }
  for (gang::NodeStatus& node : shown.nodes) {
    const auto found = use_.saved.drains.find(node.nid);
    if (found != use_.saved.drains.end() && node.attributes.state != gang::NodeState::up)
      node.drain = found->second;
  }
  for (const gang::Timetable::Lane& lane : use_.scheduler.timetable().lanes) {
    if (!lane.name.empty()) continue;
    shown.slice = lane.slice;
    shown.slice_is_tuned = lane.tuned;
  }
  for (const auto& [id, one] : use_.saved.reservations) shown.reservations.push_back(one);
  for (const auto& [id, one] : use_.saved.bookings) shown.bookings.push_back(one);
  return shown;
}

std::vector<std::string> StatusReport::caveats() const {
  std::vector<std::string> sentences = use_.kernel.caveats();
  if (use_.setup.personal) {
    sentences.emplace_back(
        "This is a personal daemon: it cannot coordinate with other users' applications.");
  }
  if (use_.setup.hardware.described) {
    sentences.emplace_back("The machine is only described: processes are sliced, but not bound.");
  }
  std::vector<Apid> unweighted;
  for (const auto& [apid, app] : use_.apps.all()) {
    if (is_sliced(app.state()) && app.record.team.cpu.empty()) unweighted.push_back(apid);
  }
  if (!unweighted.empty() && use_.kernel.sharing() == gang::Sharing::weighted) {
    sentences.push_back(fmt::format(
        "Application {}{} takes turns, since a CPU weight would cost it a limit of its "
        "submitter's.",
        unweighted.front(),
        unweighted.size() > 1 ? fmt::format(", like {} more,", unweighted.size() - 1) : ""));
  }
  if (!use_.outside.problem().empty()) sentences.push_back(use_.outside.problem() + '.');
  if (!use_.storage.problem().empty()) {
    sentences.push_back(
        printable(fmt::format("Nothing is being stored: {}.", use_.storage.problem())));
  }
  return sentences;
}

gang::AppStatus StatusReport::status_of(const Application& app, Time now) const {
  const AppRecord& record = app.record;
  const MemoryReading& memory = use_.usage.of(app.apid()).memory;
  gang::AppStatus status{
      .apid = app.apid(),
      .uid = app.uid(),
      .gid = record.gid,
      .user = record.posting.user,
      .domain = record.terms.domain,
      .limits = record.terms.listed,
      .job = printable(record.terms.job),
      .session = record.session,
      .resid = record.posting.reservation.value_or(ResId(number(app.apid()))),
      .partition = is_scheduled(app.state()) ? use_.scheduler.partition(app.apid()) : "",
      .priority = app.request().priority,
      .prime = record.prime,
      .places = record.places,
      .pids = record.pids,
      .posted = record.posting.posted,
      .started = record.started,
      .in_slices = app.in_slices(now),
      .time_limit = app.request().time,
      .resident = memory.resident,
      .local_share = memory.local_share,
      .migrations = record.migrations,
      .task = record.task};
  if (is_scheduled(app.state()) && !is_posted(app.state())) status.treatment = treatment_of(app);
  std::tie(status.state, status.reason) = state_of(app);
  for (std::size_t at = 0; at < record.programs.size(); ++at) {
    const gang::Part& part = app.request().parts.at(at);
    status.commands.push_back(
        {record.programs[at], part.pes, part.depth, part.pes_per_node, part.memory_per_pe});
  }
  if (app.move) {
    const Bytes total = app.move->progress->total;
    status.move = {gang::nodes_of(record.places), gang::nodes_of(app.move->to),
                   std::min<Bytes>(app.move->progress->moved, total), total};
  }
  return status;
}

gang::Treatment StatusReport::treatment_of(const Application& app) const {
  gang::Treatment treatment = use_.scheduler.treatment(app.apid());
  treatment.share = use_.usage.of(app.apid()).share;
  treatment.pool = use_.floater.pool_of(app.apid());
  return treatment;
}

std::pair<gang::AppState, std::string> StatusReport::state_of(const Application& app) const {
  using gang::AppState;
  const Suspension& suspension = app.record.suspension;
  if (app.move) return {AppState::migrating, "it is being moved"};
  if (!is_scheduled(app.state()) && app.record.is_stored())
    return {AppState::posted, printable(describe_stored(app.record))};
  if (suspension.any()) return {AppState::suspended, describe(suspension)};
  if (app.state() == State::unmanaged) {
    return {AppState::running, "it is not sliced, as its CPUs are no longer in /Machine/Cpus"};
  }
  std::string reason = printable(use_.scheduler.reason(app.apid()));
  if (is_posted(app.state())) return {AppState::posted, std::move(reason)};
  if (app.gang && app.gang->running()) {
    return {AppState::running,
            use_.usage.of(app.apid()).asleep ? "asleep, so others run beside it" : ""};
  }
  if (reason.empty() && app.gang && app.gang->mode() == gang::Mode::filling) {
    reason = "waiting for its slice, and meanwhile using the time that others leave";
  }
  if (reason.empty()) reason = app.gang ? "waiting for its slice" : "its apteam is being made";
  return {AppState::waiting, std::move(reason)};
}

}  // namespace psched::daemon

#include "psched/daemon/status/status_report.h"

#include <unistd.h>

#include "config/text.h"
#include "config/version.h"

namespace psched::daemon {

gang::Snapshot StatusReport::snapshot() const {
  const Time now = deps_.loop.now();
  gang::Snapshot shown{.version = std::string(version()),
                       .host = deps_.setup.hardware.host,
                       .backend = deps_.kernel.backend_name(),
                       .caveats = caveats(),
                       .personal = deps_.setup.personal,
                       .daemon_pid = getpid(),
                       .last_apid = deps_.storage.last_apid(),
                       .up_since = up_since_,
                       .taken = now,
                       .taken_wall = deps_.loop.wall_now(),
                       .slice = deps_.settings.slice(),
                       .nodes = deps_.scheduler.nodes(),
                       .parties = deps_.scheduler.parties(),
                       .counters = deps_.counters(),
                       .users = deps_.accounts.status(),
                       .outside = deps_.outside.heaviest(),
                       .jobs = deps_.detached.count_unfinished(),
                       .gpus = deps_.gpu_use.status()};
  const std::vector<Apid> posted = deps_.scheduler.posted();
  shown.posted.reserve(posted.size());
  for (const Apid apid : posted) shown.posted.push_back(status_of(deps_.apps.all().at(apid), now));
  for (const auto& [apid, app] : deps_.apps.all()) {
    if (!app.alive() || is_posted(app.state())) continue;
    (app.record.places.empty() ? shown.posted : shown.launched).push_back(status_of(app, now));
  }
  const std::map<Apid, gang::Estimate>& estimates = deps_.scheduler.estimates();
  for (auto* list : {&shown.posted, &shown.launched}) {
    for (gang::AppStatus& app : *list) {
      if (const auto found = estimates.find(app.apid); found != estimates.end())
        app.estimate = found->second;
    }
  }
  for (gang::NodeStatus& node : shown.nodes) {
    const auto found = deps_.saved.drains.find(node.nid);
    if (found != deps_.saved.drains.end() && node.attributes.state != gang::NodeState::up)
      node.drain = found->second;
  }
  for (const gang::Timetable::Lane& lane : deps_.scheduler.timetable().lanes) {
    if (!lane.name.empty()) continue;
    shown.slice = lane.slice;
    shown.slice_is_tuned = lane.tuned;
  }
  for (const auto& [id, one] : deps_.saved.reservations) shown.reservations.push_back(one);
  for (const auto& [id, one] : deps_.saved.bookings) shown.bookings.push_back(one);
  return shown;
}

std::vector<std::string> StatusReport::caveats() const {
  std::vector<std::string> sentences = deps_.kernel.caveats();
  if (deps_.setup.personal) {
    sentences.emplace_back(
        "This is a personal daemon: it cannot coordinate with other users' applications.");
  }
  if (deps_.setup.hardware.described) {
    sentences.emplace_back("The machine is only described: processes are sliced, but not bound.");
  }
  std::vector<Apid> unweighted;
  for (const auto& [apid, app] : deps_.apps.all()) {
    if (is_sliced(app.state()) && app.record.team.cpu.empty() && !app.record.posting.found)
      unweighted.push_back(apid);
  }
  if (!unweighted.empty() && deps_.kernel.sharing() == gang::Sharing::weighted) {
    sentences.push_back(fmt::format(
        "Application {}{} takes turns, since a CPU weight would cost it a limit of its "
        "submitter's.",
        unweighted.front(),
        unweighted.size() > 1 ? fmt::format(", like {} more,", unweighted.size() - 1) : ""));
  }
  std::ranges::move(deps_.gpus.caveats(), back_inserter(sentences));
  if (!deps_.outside.problem().empty()) sentences.push_back(deps_.outside.problem() + '.');
  if (!deps_.outside.rivals().empty()) sentences.push_back(deps_.outside.rivals());
  if (!deps_.storage.problem().empty()) {
    sentences.push_back(
        printable(fmt::format("Nothing is being stored: {}.", deps_.storage.problem())));
  }
  return sentences;
}

gang::AppStatus StatusReport::status_of(const Application& app, Time now) const {
  const AppRecord& record = app.record;
  const MemoryReading& memory = deps_.usage.of(app.apid()).memory;
  gang::AppStatus status{
      .apid = app.apid(),
      .uid = app.uid(),
      .gid = record.gid,
      .user = record.posting.user,
      .domain = record.constraints.domain,
      .limits = record.constraints.listed,
      .job = printable(record.constraints.job),
      .session = record.session,
      .resid = record.posting.reservation.value_or(ResId(number(app.apid()))),
      .partition = is_scheduled(app.state()) ? deps_.scheduler.partition(app.apid()) : "",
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
      .task = record.task,
      .gpus_wanted = app.request().gpu_count()};
  for (unsigned index = 0; status.gpus_wanted > 0 && index < deps_.gpus.all().size(); ++index) {
    if (record.has_gpu(deps_.gpus.all()[index].device.gpu.uuid)) status.gpus.push_back(index);
  }
  if (is_scheduled(app.state())) status.charge = deps_.scheduler.memory_charge(app.apid());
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
  gang::Treatment treatment = deps_.scheduler.treatment(app.apid());
  treatment.share = deps_.usage.of(app.apid()).share;
  treatment.pool = deps_.floater.pool_of(app.apid());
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
  std::string reason = printable(deps_.scheduler.reason(app.apid()));
  if (is_posted(app.state())) return {AppState::posted, std::move(reason)};
  if (app.gang && app.gang->running()) {
    return {AppState::running,
            deps_.usage.of(app.apid()).asleep ? "asleep, so others run beside it" : ""};
  }
  if (reason.empty() && app.gang && app.gang->mode() == gang::Mode::filling) {
    reason = "waiting for its slice, and meanwhile using the time that others leave";
  }
  if (reason.empty()) reason = app.gang ? "waiting for its slice" : "its apteam is being made";
  return {AppState::waiting, std::move(reason)};
}

}  // namespace psched::daemon

#include "psched/daemon/apps/account.h"

namespace psched::daemon {
namespace {

// aprun's status is its own to choose, but the words in the accounts are ours.
std::optional<std::string> reported_ending(const protocol::Finished& report) {
  if (report.status < 0 || report.status > UINT8_MAX) return std::nullopt;
  const bool believable =
      (report.status == 1 && report.ending == "launch failed") ||
      (report.status > 128 && report.ending == fmt::format("signal {}", report.status - 128));
  return believable ? report.ending : fmt::format("exit {}", report.status);
}

std::string how_it_ended(const Application& app, const Ending& ending) {
  if (!app.record.termination_reason.empty()) return app.record.termination_reason;
  if (ending.report) return reported_ending(*ending.report).value_or("aprun gave no status");
  if (app.record.ended && app.clients.empty()) return "ended while the daemon was down";
  if (app.record.is_stored()) return "withdrawn while it was checkpointed";
  if (!app.record.started) return "withdrawn before it started";
  if (app.record.posting.found) return "it ended; it was started without aprun";
  return app.record.aprun ? "aprun was killed" : "its tasks ended";
}

}  // namespace

protocol::Account account_of(const Application& app, const Ending& ending) {
  const AppRecord& record = app.record;
  const gang::Places& places = record.is_stored() ? record.first_places : record.places;
  protocol::Account account{.apid = app.apid(),
                            .uid = app.uid(),
                            .user = record.posting.user,
                            .job = record.constraints.job,
                            .command = app.command(),
                            .pes = app.request().pes(),
                            .nodes = gang::nodes_of(places),
                            .cpus = gang::cpus_of(places),
                            .posted = record.posted,
                            .ended = record.ended.value_or(ending.when),
                            .time_limit = app.request().time,
                            .in_slices = ending.in_slices.value_or(record.in_slices),
                            .cpu_time = ending.cpu_time,
                            .peak_memory = record.peak_memory,
                            .migrations = record.migrations,
                            .ending = how_it_ended(app, ending)};
  if (!record.signalled.empty()) account.ending += "; " + record.signalled;
  if (!record.posting.found) account.group = std::to_string(record.gid);
  if (!record.posting.groups.empty()) account.group = record.posting.groups.front();
  if (record.started) account.started = record.posted + (*record.started - record.posting.posted);
  const bool held_nodes =
      app.request().exclusive && record.constraints.cpus_held > 0 && account.started;
  account.reserved_seconds =
      held_nodes ? record.constraints.cpus_held * to_seconds(account.ended - *account.started)
                 : account.cpus.size() * to_seconds(account.in_slices);
  if (record.gpus && record.started) {
    const Time end = *record.started + (account.ended - account.started.value());
    const Time let_go = record.parked_gpu.value_or(ParkedGpu{}).away_since.value_or(end);
    const Duration held = std::max(let_go - *record.started - record.time_without_gpu, Duration());
    account.gpus = record.gpu_ids();
    for (const protocol::GrantedGpu& gpu : *record.gpus)
      account.gpu_seconds += gpu.part * to_seconds(held);
  }
  if (ending.report && reported_ending(*ending.report)) account.status = ending.report->status;
  return account;
}

}  // namespace psched::daemon

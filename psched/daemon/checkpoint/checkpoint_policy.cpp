#include "psched/daemon/checkpoint/checkpoint_policy.h"

#include <utility>

namespace psched::daemon {

CheckpointPolicy::CheckpointPolicy(Dependencies dependencies) : deps_(dependencies) {
  deps_.apps.on_removal([this](Apid apid) { periodic_.erase(apid); });
}

void CheckpointPolicy::look() {
  std::vector<Apid> abandoned;
  for (const auto& [apid, app] : deps_.apps.all()) {
    const CheckpointRecord& checkpoint = app.record.checkpoint;
    if (checkpoint.every) take_if_due(app);
    if (app.state() == State::stored && !checkpoint.mark.empty() &&
        deps_.images.is_gone(checkpoint.mark)) {
      abandoned.push_back(apid);
    }
  }
  for (const Apid apid : abandoned)
    deps_.lifecycle.feed(apid, Event::told_to_end, {.reason = "its batch job has been deleted"});
}

// The period runs from the end of the last try, so that a slow dump never takes all its time.
void CheckpointPolicy::take_if_due(const Application& app) {
  const Apid apid = app.apid();
  const Time now = deps_.loop.now();
  if (app.state() != State::running || deps_.dumps.count_pending(apid) > 0) {
    if (periodic_.contains(apid)) periodic_[apid].tried = now;
    return;
  }
  // A daemon that is restarted often must not put it off for ever.
  const std::optional<Image>& image = app.record.checkpoint.image;
  const Time last =
      image ? now - (deps_.loop.wall_now() - image->taken) : app.record.started.value_or(now);
  History& history = periodic_.try_emplace(apid, History{last}).first->second;
  if (now - history.tried < app.record.checkpoint.every.value() ||
      app.in_slices(now) == history.in_slices)
    return;
  deps_.dumps.request(
      {.apid = apid,
       .observer = {.on_result = [this, apid](bool succeeded, const std::string& text) {
         const Application* same = deps_.apps.find_sliced(apid);
         if (same == nullptr) return;
         History& now_known = periodic_[apid];
         now_known.tried = deps_.loop.now();
         now_known.in_slices = same->in_slices(deps_.loop.now());
         const std::string told = std::exchange(now_known.failure, succeeded ? "" : text);
         if (!succeeded && told.empty()) same->tell(protocol::Notice{.text = text, .urgent = true});
       }}});
}

void CheckpointPolicy::park(Application& app, std::uint64_t arrival) {
  const Apid apid = app.apid();
  if (!deps_.dumps.obstacle_to(app).empty()) return report_failure(apid);
  app.record.arrival = arrival;
  deps_.dumps.request({.apid = apid,
                       .stop = RestartWhen::at_once,
                       .observer = {.on_result = [=, this](bool succeeded, const std::string&) {
                         if (!succeeded) report_failure(apid);
                       }}});
}

void CheckpointPolicy::report_failure(Apid apid) {
  const Application* app = deps_.apps.find(apid);
  if (app == nullptr || !is_scheduled(app->state()) || is_posted(app->state())) return;
  deps_.scheduler.report_failed_checkpoint(apid);
  deps_.changes.note();
}

}  // namespace psched::daemon

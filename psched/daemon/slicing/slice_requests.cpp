#include "psched/daemon/slicing/slice_requests.h"

#include <algorithm>
#include <utility>

namespace psched::daemon {
namespace {

// A slice out of turn lasts up to 50 ms, so over the long run a user's come to a hundredth.
constexpr int kRation = 10;
constexpr Duration kTimeToEarnOne = std::chrono::seconds(5);
// Enough for Ctrl-C to end an application that waits for a prime one. They are never renewed.
constexpr unsigned kSlicesWhileDisplaced = 3;

}  // namespace

SliceRequests::SliceRequests(const Setup& setup, Loop& loop, const gang::Scheduler& scheduler,
                             AppTable& apps, Changes& changes)
    : daemon_owner_(setup.owner),
      loop_(loop),
      scheduler_(scheduler),
      apps_(apps),
      changes_(changes) {
  apps.on_removal([this](Apid apid) { taken_while_displaced_.erase(apid); });
}

void SliceRequests::may_be_running(const Application& app) {
  if (!is_sliced(app.state())) return;
  batch_.maybe_running.push_back(app.gang);
  changes_.note();
}

void SliceRequests::request(const Application& app) {
  if (is_sliced(app.state()) && !app.suspended() && !scheduler_.displaced(app.apid())) force(app);
}

void SliceRequests::request_rationed(const Application& app) {
  if (take_from_ration(app.uid())) request(app);
}

void SliceRequests::request_for_signal(const Application& app, bool fatal, UserId sender,
                                       bool is_administrator) {
  const bool granted = scheduler_.displaced(app.apid())
                           ? fatal && (sender != app.uid() ||
                                       taken_while_displaced_[app.apid()]++ < kSlicesWhileDisplaced)
                           : is_administrator || take_from_ration(app.uid());
  if (granted) force(app);
}

void SliceRequests::force(const Application& app) {
  std::vector<Apid>& wanting = batch_.wanting_slice_now;
  if (std::ranges::count(wanting, app.apid()) == 0) wanting.push_back(app.apid());
  changes_.note();
}

SliceRequests::Batch SliceRequests::take() {
  Batch taken = std::exchange(batch_, {});
  std::erase_if(taken.wanting_slice_now, [this](Apid apid) {
    const Application* app = apps_.find_sliced(apid);
    // It must not run while its pages and CPUs change under it, or while they are being saved.
    const bool busy = app != nullptr && (app->move || app->record.suspension.checkpoint);
    if (busy) batch_.wanting_slice_now.push_back(apid);
    return app == nullptr || busy;
  });
  return taken;
}

bool SliceRequests::take_from_ration(UserId uid) {
  if (uid == daemon_owner_) return true;
  const Time now = loop_.now();
  Time& whole = ration_whole_[uid];
  if (whole - now > (kRation - 1) * kTimeToEarnOne) return false;
  whole = std::max(whole, now) + kTimeToEarnOne;
  return true;
}

}  // namespace psched::daemon

#include "gang/state/application_table.h"

#include <algorithm>

#include "config/error.h"

namespace psched::gang {
namespace {

void set_listed(std::vector<Application*>& list, Application& app, bool listed) {
  const auto at = std::ranges::lower_bound(list, app.apid(), {}, &Application::apid);
  if ((at != list.end() && *at == &app) == listed) return;
  listed ? list.insert(at, &app) : list.erase(at);
}

}  // namespace

const Application& ApplicationTable::find(Apid apid) const {
  const auto found = records_.find(apid);
  if (found == records_.end()) throw Error("there is no application {}", apid);
  return found->second;
}

const Application& ApplicationTable::find_launched(Apid apid) const {
  const Application& app = find(apid);
  if (!app.launched) throw Error("application {} is still posted; wait until it is launched", apid);
  return app;
}

const Application* ApplicationTable::try_find_launched(Apid apid) const {
  const auto found = records_.find(apid);
  return found != records_.end() && found->second.launched ? &found->second : nullptr;
}

Application& ApplicationTable::add(const Posting& posting) {
  if (contains(posting.apid)) throw Error("there is an application {} already", posting.apid);
  Application& app = records_[posting.apid];
  app.posting = posting;
  return app;
}

void ApplicationTable::mark_launched(Application& app) {
  app.launched = true;
  set_listed(launched_, app, true);
  by_end_.emplace(std::pair(app.listed_left, app.apid()), &app);
  if (app.request().least_pes > 0) ++malleable_;
}

void ApplicationTable::relist(Application& app) {
  set_listed(active_, app, !app.standing.deferred);
  set_listed(displaced_or_prime_, app, app.displaced() || app.prime);
  set_listed(growing_or_parked_, app, app.footprint.growing || app.parked != Parked::no);
  set_listed(with_gpus_, app, !app.gpus.ids.empty());
  relist_end(app);
}

void ApplicationTable::relist_end(Application& app) {
  if (app.listed_left == app.expected_left()) return;
  auto listed = by_end_.extract({app.listed_left, app.apid()});
  listed.key().first = app.listed_left = app.expected_left();
  by_end_.insert(std::move(listed));
}

void ApplicationTable::erase(const Application& app) {
  for (auto* list : {&launched_, &active_, &displaced_or_prime_, &growing_or_parked_, &with_gpus_})
    set_listed(*list, edit(app), false);
  if (app.launched && app.request().least_pes > 0) --malleable_;
  by_end_.erase({app.listed_left, app.apid()});
  records_.erase(app.apid());
}

}  // namespace psched::gang

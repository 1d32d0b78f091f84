#include "gang/state/application_table.h"

#include <algorithm>

#include "config/error.h"

namespace psched::gang {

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

const UserTotals& ApplicationTable::user(UserId uid) const {
  static constexpr UserTotals kNothing;
  const auto found = users_.find(uid);
  return found == users_.end() ? kNothing : found->second;
}

Application& ApplicationTable::add(const Posting& posting) {
  if (contains(posting.apid)) throw Error("there is an application {} already", posting.apid);
  Application& app = records_[posting.apid];
  app.posting = posting;
  app.user = &users_[posting.uid];
  return app;
}

void ApplicationTable::mark_launched(Application& app) {
  app.launched = true;
  launched_.insert(std::ranges::upper_bound(launched_, app.apid(), {}, &Application::apid), &app);
  count_launched(app, 1);
}

void ApplicationTable::erase(const Application& app) {
  if (app.launched) {
    launched_.erase(std::ranges::lower_bound(launched_, app.apid(), {}, &Application::apid));
    count_launched(app, -1);
  }
  records_.erase(app.apid());
}

void ApplicationTable::count_launched(const Application& app, int sign) {
  users_[app.posting.uid].launched += sign;
  if (app.request().accelerated) accelerated_ += sign;
  if (app.request().least_pes > 0) malleable_ += sign;
}

}  // namespace psched::gang

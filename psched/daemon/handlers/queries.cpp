#include "psched/daemon/handlers/queries.h"

namespace psched::daemon {
namespace {

constexpr unsigned kRecordsPerPage = 1000;

}  // namespace

void Queries::ask(const ClientPtr& client, Storage::Query query) const {
  client->expect_long_reply();
  deps_.storage.find(std::move(query),
                     [client](protocol::FromDaemon answer, const std::string& problem) {
                       if (!problem.empty())
                         return client->reply(protocol::Failure{protocol::Cause::busy, problem});
                       client->reply_at_length(std::move(answer));
                     });
}

void Queries::handle(const ClientPtr& client, const protocol::QueryHistory& query) {
  ask(client, [query](const db::Database& database) {
    return protocol::History{database.history(query.filter, kRecordsPerPage)};
  });
}

void Queries::handle(const ClientPtr& client, const protocol::QueryAudit& query) {
  ask(client, [query](const db::Database& database) {
    return protocol::Audit{database.audit(query, kRecordsPerPage)};
  });
}

void Queries::handle(const ClientPtr& client, const protocol::QueryUsage& query) {
  std::vector<protocol::Account> live;
  for (const auto& [apid, app] : deps_.apps.all()) {
    if (!app.record.started) continue;
    live.push_back(account_of(app, {.when = deps_.loop.wall_now(),
                                    .cpu_time = deps_.usage.of(apid).cpu_time,
                                    .in_slices = app.in_slices(deps_.loop.now())}));
  }
  ask(client, [query, live = std::move(live)](const db::Database& database) {
    return database.usage(query.filter, live);
  });
}

void Queries::handle(const ClientPtr& client, const protocol::QueryTrace& query) {
  client->expect_long_reply();
  deps_.slicer.catch_up();
  protocol::Trace trace = deps_.slices.trace(query.back, deps_.loop.now());
  trace.now_on_wall = deps_.loop.wall_now();
  client->reply_at_length(std::move(trace));
}

}  // namespace psched::daemon

#include "psched/daemon/handlers/queries.h"

#include <utility>

namespace psched::daemon {

void Queries::handle(const ClientPtr& client, const protocol::QueryHistory& query) {
  client->expect_long_reply();
  storage_.find(query.filter, [client](auto accounts, const std::string& problem) {
    if (!problem.empty()) return client->reply(protocol::Failure{protocol::Cause::busy, problem});
    client->reply_at_length(protocol::History{std::move(accounts)});
  });
}

void Queries::handle(const ClientPtr& client, const protocol::QueryTrace& query) {
  client->expect_long_reply();
  slicer_.catch_up();
  client->reply_at_length(slices_.trace(query.back, loop_.now()));
}

}  // namespace psched::daemon

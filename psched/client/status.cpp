#include "psched/client/status.h"

#include <unistd.h>

#include "psched/client/connection.h"

namespace psched::client {
namespace {

std::string published_status(const protocol::RunDirectory& directory) {
  // Only for its error, which knows who can start this directory's daemon.
  if (access(directory.status().c_str(), F_OK) != 0) Connection::open(directory);
  return directory.status();
}

}  // namespace

Status::Status(protocol::RunDirectory directory)
    : directory_(std::move(directory)), reader_(published_status(directory_)) {}

void Status::require_fresh() const {
  if (!stale()) return;
  try {
    Connection::open(directory_);
  } catch (const DaemonDown& down) {
    throw DaemonDown("the status is stale: {}", down.what());
  }
  throw DaemonDown(
      "the status is stale, since the daemon is restarting or has no room to write it; try again");
}

}  // namespace psched::client

// A daemon's published snapshot, with errors that say how to get a daemon where there is none.
#pragma once

#include "gang/api/snapshot.h"
#include "psched/protocol/run_directory.h"
#include "psched/protocol/status_file.h"

namespace psched::client {

class Status {
 public:
  // Throws DaemonDown if nothing has been published.
  explicit Status(protocol::RunDirectory directory = protocol::RunDirectory::find());

  // The reference holds until the next call.
  const gang::Snapshot& read() { return reader_.read(); }
  // Whether the daemon was gone at the last read().
  bool stale() const { return reader_.stale(); }
  // Throws DaemonDown if it was.
  void require_fresh() const;

 private:
  protocol::RunDirectory directory_;
  protocol::StatusReader<gang::Snapshot> reader_;
};

}  // namespace psched::client

// Answers questions about the past: the accounts, the audit trail, and the recent slices.
#pragma once

#include "psched/daemon/slicing/slice_log.h"
#include "psched/daemon/slicing/slicer_link.h"
#include "psched/daemon/storage/storage.h"

namespace psched::daemon {

class Queries {
 public:
  struct Dependencies {
    const Loop& loop;
    Storage& storage;
    SlicerLink& slicer;
    const SliceLog& slices;
    const AppTable& apps;
    const UsageTable& usage;
  };

  explicit Queries(Dependencies dependencies) : deps_(dependencies) {}

  void handle(const ClientPtr& client, const protocol::QueryHistory& query);
  void handle(const ClientPtr& client, const protocol::QueryAudit& query);
  void handle(const ClientPtr& client, const protocol::QueryUsage& query);
  void handle(const ClientPtr& client, const protocol::QueryTrace& query);

 private:
  void ask(const ClientPtr& client, Storage::Query query) const;

  Dependencies deps_;
};

}  // namespace psched::daemon

// Answers questions about the past: the accounts, and the recent slices.
#pragma once

#include "psched/daemon/slicing/slice_log.h"
#include "psched/daemon/slicing/slicer_link.h"
#include "psched/daemon/storage/storage.h"

namespace psched::daemon {

class Queries {
 public:
  Queries(const Loop& loop, Storage& storage, SlicerLink& slicer, const SliceLog& slices)
      : loop_(loop), storage_(storage), slicer_(slicer), slices_(slices) {}

  void handle(const ClientPtr& client, const protocol::QueryHistory& query);
  void handle(const ClientPtr& client, const protocol::QueryTrace& query);

 private:
  const Loop& loop_;
  Storage& storage_;
  SlicerLink& slicer_;
  const SliceLog& slices_;
};

}  // namespace psched::daemon

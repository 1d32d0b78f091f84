// Where a process's pages lie, and moving them, through libnuma.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "config/id_set.h"
#include "config/units.h"

namespace psched::kernel {

struct AddressRange {
  std::uintptr_t begin = 0;
  std::uintptr_t end = 0;

  Bytes size() const { return end - begin; }
};

// A mapping with anonymous or shared pages. Cached files are everyone's, and are left out.
struct Mapping {
  AddressRange range;
  Bytes page_size = 0;
  bool shared = false;
  Bytes resident = 0;
  // For a private mapping of a file this also counts clean pages, which `resident` does not.
  std::map<NumaId, Bytes> on_node;

  Bytes resident_on(const NumaSet& nodes) const;
};

// Empty if the process is gone. It walks the page tables.
std::vector<Mapping> survey_pages(pid_t pid);

// Moves the pages of `range` to `to`; with `from`, only those that lie there. Returns 0, or the
// errno that stopped it: ENOMEM for a full node. Only a survey tells what really moved.
int move_range(pid_t pid, AddressRange range, Bytes page_size, std::optional<NumaId> from,
               NumaId to);
// The same for all that a process has on `from`, in one call that cannot be cut short.
int move_process(pid_t pid, const NumaSet& from, NumaId to);

}  // namespace psched::kernel

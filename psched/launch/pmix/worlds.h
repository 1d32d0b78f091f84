// Tells libpmix of the MPI worlds that the shepherd starts.
#pragma once

#include <deque>
#include <string>
#include <string_view>

#include "psched/launch/pmix/info_list.h"

namespace psched::launch::pmix {

class Worlds {
 public:
  explicit Worlds(std::string scratch) : scratch_(std::move(scratch)) {}

  // `order` is as mpi/pmix_channel.h has it.
  void add(std::string_view order);

  // From the `server_object` of a callback: the rank, counted on through the worlds.
  static unsigned rank_of(void* object) { return *static_cast<unsigned*>(object); }

 private:
  std::string scratch_;
  // libpmix points into these.
  std::deque<InfoList> jobs_;
  std::deque<unsigned> ranks_;
};

}  // namespace psched::launch::pmix

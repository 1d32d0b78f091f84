// The server's side of PMI-1, the protocol by which MPICH's ranks find each other. It has no
// socket: a rank's bytes go in, and what to do about them comes out.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "psched/launch/mpi/mpi_event.h"

namespace psched::launch {

class PmiServer {
 public:
  struct Reply {
    unsigned rank = 0;
    std::string line;  // With its newline.
  };
  struct Actions {
    std::vector<Reply> replies;
    std::vector<MpiEvent> events;
  };

  // `appnums` has, for each rank, the number of its program on the aprun line.
  PmiServer(std::string name, std::vector<unsigned> appnums);

  // The bytes need not be whole lines.
  Actions receive(unsigned rank, std::string_view bytes);

 private:
  void handle(unsigned rank, std::string_view line, Actions& actions);
  // To a request that concerns nobody but its sender.
  std::string answer(unsigned rank, std::string_view command, std::string_view line);

  std::string name_;
  std::vector<unsigned> appnums_;
  std::vector<std::string> unread_;
  std::vector<unsigned> in_barrier_;
  std::map<std::string, std::string, std::less<>> values_;
  std::map<std::string, std::string, std::less<>> ports_;  // By service name.
};

}  // namespace psched::launch

// aprun -T: each PE writes into pipes of its own, and aprun passes on only whole lines. It runs in
// aprun, outside the apteam, so that what a killed application had written still comes out; and on
// a thread, so that a slow reader delays no signal.
#pragma once

#include <array>
#include <string>
#include <thread>
#include <vector>

#include "kernel_iface/descriptor.h"

namespace psched::launch {

class LineMerger {
 public:
  explicit LineMerger(unsigned pes);
  ~LineMerger() { finish(); }

  // In the shepherd. A PE gets SIGPIPE only if nobody but aprun can read from it.
  void close_read_ends();
  // In a PE.
  void redirect(unsigned pe) const;

  // In aprun, once the shepherd is forked.
  void start();
  // Returns when every PE's output has ended: zero, or the errno for which some of it was lost.
  int finish();

 private:
  struct Stream {
    kernel::Pipe pipe;
    int target = -1;
    std::string unfinished;
  };

  void merge();
  void read_from(Stream& stream);
  void pass_on(Stream& stream, std::size_t size);

  std::vector<Stream> streams_;  // Each PE's stdout, then its stderr.
  int lost_ = 0;
  std::thread thread_;
};

}  // namespace psched::launch

// A sweep is one program that one user posts again and again, in the same shape and with hardly a
// pause. Every application belongs to one, but only a sweep that floods the machine is treated
// differently: its members wait until the machine can use them, and it ages as one application.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "gang/api/request.h"

namespace psched::gang {

// What one member adds to its sweep.
struct SweepPart {
  enum class Kind : unsigned char { none, posted, unmeasured, measured };
  Kind kind = Kind::none;
  double load = 0;  // Once measured: the CPUs that it keeps busy.
  Duration time{};  // In slices.
};

class Sweep {
 public:
  // Each member takes `width` CPUs out of `cpus`.
  Sweep(unsigned width, unsigned cpus) : width_(width), cpus_(cpus) {}

  bool floods() const { return floods_; }
  // Another member would add nothing but contention.
  bool full() const;
  unsigned launched() const { return unmeasured_ + measured_; }
  // Of all its members, those that have ended too.
  Duration time() const { return time_; }

  void replace(SweepPart& part, const SweepPart& by);

 private:
  void count(const SweepPart& part, int sign);
  double load_with(unsigned more) const;

  unsigned width_;
  unsigned cpus_;
  unsigned posted_ = 0;
  unsigned unmeasured_ = 0;
  unsigned measured_ = 0;
  double load_ = 0;
  Duration time_{};
  bool floods_ = false;
};

class SweepFinder {
 public:
  // The sweep that the posting goes on with, or a new one.
  std::shared_ptr<Sweep> join(const Posting& posting, unsigned width, unsigned cpus);

 private:
  struct Recent {
    UserId uid = 0;
    std::string program;
    std::vector<Part> parts;
    std::size_t parents = 0;  // Drivers that fill a sweep must not keep out what they start.
    Time last_posted;
    std::weak_ptr<Sweep> sweep;
  };

  std::vector<Recent> recent_;
};

}  // namespace psched::gang

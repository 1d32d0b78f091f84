// What applications compete for, and amounts of it.
#pragma once

#include <array>
#include <cstdint>

namespace psched::gang {

// Applications can take turns with a sliced resource, so a limit on one only keeps a crowd out.
// Only an exit frees a held resource, so a limit on one is exact.
enum class Use : unsigned char { sliced, held };

enum class Resource : unsigned char {
  load,
  cpus,
  ssps,
  msps,
  memory,
  gpus,
  gasids,
  running,
  tasks
};

// By Resource. The queue knows nothing else about any of them.
inline constexpr std::array kUses{
    Use::sliced,  // load: the CPUs that it keeps busy, in kLoadOfCpu for each.
    Use::held,    // cpus: all that it is placed on.
    Use::held,    // ssps: those that it asked for singly.
    Use::held,    // msps: the groups of CPUs that it asked for.
    Use::held,    // memory: in bytes.
    Use::held,    // gpus: in kWholeGpu for each, and less for a part of one.
    Use::held,    // gasids: global address space ids, for -A.
    Use::held,    // running: one for each application.
    Use::held,    // tasks: one for each task of an array.
};

inline constexpr std::uint64_t kLoadOfCpu = 64;
inline constexpr std::uint64_t kWholeGpu = 1000;

constexpr Use use_of(Resource resource) { return kUses.at(static_cast<std::size_t>(resource)); }

class Amounts {
 public:
  std::uint64_t& operator[](Resource resource) {
    return amounts_.at(static_cast<std::size_t>(resource));
  }
  std::uint64_t operator[](Resource resource) const {
    return amounts_.at(static_cast<std::size_t>(resource));
  }
  Amounts& operator+=(const Amounts& other) {
    for (std::size_t at = 0; at < amounts_.size(); ++at) amounts_.at(at) += other.amounts_.at(at);
    return *this;
  }
  // Only what has been added.
  Amounts& operator-=(const Amounts& other) {
    for (std::size_t at = 0; at < amounts_.size(); ++at) amounts_.at(at) -= other.amounts_.at(at);
    return *this;
  }
  bool operator==(const Amounts&) const = default;

 private:
  std::array<std::uint64_t, kUses.size()> amounts_{};
};

}  // namespace psched::gang

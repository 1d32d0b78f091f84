// A signal on its way to the PEs, as the value of protocol::relay_signal(). The daemon sends the
// bare number.
#pragma once

#include <sys/types.h>

#include <optional>

namespace psched::launch {

struct Relay {
  int signal = 0;
  // Set if the sender may have signalled every process of the session, as a batch system does. If
  // the shepherd has had the signal from that sender too, then so have the PEs.
  std::optional<pid_t> sender;

  int pack() const { return signal | (sender ? (*sender + 1) << kSignalBits : 0); }
  static Relay unpack(int value) {
    const int rest = value >> kSignalBits;
    return {value & ((1 << kSignalBits) - 1), rest > 0 ? std::optional(rest - 1) : std::nullopt};
  }

  // A pid has at most 22.
  static constexpr int kSignalBits = 8;
};

}  // namespace psched::launch

// A job tells its owner of its beginning and its end through heralds: small jobs that wait for
// those and then run `apwait --tell`. So a message is sent as the owner, within their limits, once,
// and also after a reboot. Listings leave a herald out unless it has failed.
#pragma once

#include <string>

#include "config/units.h"

namespace psched::launch {

struct Tidings {
  bool of_begin = false;
  bool of_end = false;  // However it ends.
  bool of_failure = false;
  std::string addresses;  // With commas between them. Empty for no mail.
  std::string command;

  // Takes "begin", "end", "fail", "all" or "none", in any case. False for any other word.
  bool add_event(std::string_view word);
  // Throws Error if the mail could not be sent.
  void check() const;
};

void submit_heralds(Apid job, const Tidings& tidings);

}  // namespace psched::launch

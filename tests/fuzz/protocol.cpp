// A request on the daemon's socket.
#include "fuzz.h"
#include "psched/protocol/messages.h"

void psched::fuzz::exercise(std::string_view input) {
  const std::string line = protocol::encode_request(protocol::decode_request(input));
  const auto again = without_error([&] { return protocol::decode_request(line); });
  require(protocol::encode_request(again) == line, "a request reads back as it was written");
}

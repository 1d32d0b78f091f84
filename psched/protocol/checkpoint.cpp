#include "psched/protocol/checkpoint.h"

#include "config/hash.h"
#include "psched/protocol/json_codec.h"

namespace psched::protocol {

OutputId output_id(std::string_view path) { return stable_hash(path); }

std::string encode_checkpoint_order(const CheckpointOrder& order) { return to_json_text(order); }

CheckpointOrder decode_checkpoint_order(std::string_view text) {
  return from_json_text<CheckpointOrder>(text);
}

std::string encode_news(const CheckpointNews& news) { return to_json_text(news) + '\n'; }
CheckpointNews decode_news(std::string_view line) { return from_json_text<CheckpointNews>(line); }

std::string output_after_restart(Apid apid) { return fmt::format("psched-{}.out", apid); }

}  // namespace psched::protocol

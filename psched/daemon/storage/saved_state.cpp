#include "psched/daemon/storage/saved_state.h"

#include <utility>

namespace psched::daemon {

SavedState::SavedState(Storage& storage, Changes& changes, const std::string& boot)
    : storage_(storage), changes_(changes), state_(storage.inherited()) {
  if (std::exchange(state_.boot, boot) != boot) state_.reservations.clear();
}

void SavedState::save_and_reply(const ClientPtr& client, protocol::FromDaemon reply) {
  changes_.note();
  storage_.save(
      state_, [this, client, reply = std::move(reply)](const std::string& problem) mutable {
        auto* done = std::get_if<protocol::Done>(&reply);
        if (done != nullptr && !problem.empty()) {
          done->text +=
              fmt::format("{}a restart may undo this: {}", done->text.empty() ? "" : "; ", problem);
        }
        changes_.reply_when_applied(client, reply);
      });
}

}  // namespace psched::daemon

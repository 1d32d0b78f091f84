#include "psched/daemon/apps/audit.h"

#include "config/text.h"
#include "psched/daemon/runtime/log.h"

namespace psched::daemon {

Audit::Audit(const Loop& loop, Storage& storage, AppTable& apps) : loop_(loop), storage_(storage) {
  apps.on_removal([this](Apid apid) { by_owner_.erase(apid); });
}

std::string Audit::who(const Client& client) {
  if (!client.user || client.user->login.empty()) return client.user_name();
  return fmt::format("{} (logged in as {})", client.user_name(), client.user->login);
}

std::string Audit::sentence(const Client& client, std::string_view action,
                            std::string_view reason) {
  return printable(
      fmt::format("{} {}{}{}", who(client), action, reason.empty() ? "" : ": ", reason));
}

protocol::AuditEntry Audit::entry_for(const Client& client, const std::string& action,
                                      const std::string& reason) const {
  return {.when = loop_.wall_now(),
          .uid = client.peer().uid,
          .by = who(client),
          .action = printable(action),
          .reason = printable(reason)};
}

void Audit::record(const Client& client, const std::string& action, const std::string& reason) {
  log::info("{}", sentence(client, action, reason));
  storage_.add(entry_for(client, action, reason));
}

void Audit::record(const Client& client, const Application& app, const std::string& action,
                   const std::string& reason, Weight weight) {
  // Or anybody could fill the disk.
  constexpr unsigned kMostByOwner = 16;
  const std::string text = sentence(client, action, reason);
  if (client.peer().uid != app.uid()) {
    app.tell(protocol::Notice{.text = text, .urgent = weight == Weight::ends_it});
  } else if ((reason.empty() && weight == Weight::ordinary) ||
             ++by_owner_[app.apid()] > kMostByOwner) {
    return;
  }
  log::info("{} ({} of {})", text, app.command(), app.record.posting.user);
  store(client, app.record.posting, action, reason);
}

// What became of the tasks is in the job itself, with the owner's reason.
void Audit::record(const Client& client, const gang::Posting& job, const std::string& action,
                   const std::string& reason) {
  if (client.peer().uid == job.uid) return;
  log::info("{} (of {})", sentence(client, action, reason), job.user);
  store(client, job, action, reason);
}

void Audit::store(const Client& client, const gang::Posting& subject, const std::string& action,
                  const std::string& reason) {
  protocol::AuditEntry entry = entry_for(client, action, reason);
  entry.apid = subject.apid;
  entry.owner = subject.user;
  storage_.add(std::move(entry));
}

}  // namespace psched::daemon

// Records who has done what, and why: in the log, in the database, and to the application's owner.
#pragma once

#include <map>
#include <string>

#include "psched/daemon/apps/app_table.h"

namespace psched::daemon {

class Audit {
 public:
  enum class Weight : unsigned char { ordinary, affects_others, ends_it };

  Audit(const Loop& loop, Storage& storage, AppTable& apps);

  // "root", or under sudo "root (logged in as bob)".
  static std::string who(const Client& client);
  // "root sent SIGTERM: the disk is full"
  static std::string sentence(const Client& client, std::string_view action,
                              std::string_view reason);

  // `action` follows the name, as in "drained node 3".
  void record(const Client& client, const std::string& action, const std::string& reason);
  // What owners do to their own applications is recorded only if it has a reason, or is more than
  // ordinary.
  void record(const Client& client, const Application& app, const std::string& action,
              const std::string& reason, Weight weight = Weight::ordinary);
  // The same for a detached job as a whole, whose id is that posting's apid.
  void record(const Client& client, const gang::Posting& job, const std::string& action,
              const std::string& reason);

 private:
  void store(const Client& client, const gang::Posting& subject, const std::string& action,
             const std::string& reason);
  protocol::AuditEntry entry_for(const Client& client, const std::string& action,
                                 const std::string& reason) const;

  const Loop& loop_;
  Storage& storage_;
  std::map<Apid, unsigned> by_owner_;  // How many entries.
};

}  // namespace psched::daemon

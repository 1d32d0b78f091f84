// What the services write down and look up. Archive is the real one. Callbacks run on the loop, and
// their `problem` is empty while all is well.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "psched/daemon/runtime/interface.h"
#include "psched/daemon/storage/app_record.h"
#include "psched/database/database.h"

namespace psched::daemon {

class Storage : public Interface {
 public:
  using Saved = std::function<void(const std::string& problem)>;
  // A question to the database. It is asked on another thread, once all so far has been written.
  using Query = std::function<protocol::FromDaemon(const db::Database&)>;
  using Found = std::function<void(protocol::FromDaemon, const std::string& problem)>;

  // It is in the journal on return. False if it could not be written.
  virtual bool save(AppRecord& record) = 0;
  // From the journal, for an application that leaves no account.
  virtual void erase(Apid apid) = 0;
  // The application's record leaves the journal once this is in the database.
  virtual void add(protocol::Account account) = 0;
  virtual void add(protocol::AuditEntry entry) = 0;
  virtual void find(Query query, Found found) = 0;

  // A crash may lose the last seconds of these two.
  virtual void add(protocol::OutsideUse use) = 0;
  virtual void save(db::PastUse past) = 0;

  // As an earlier daemon left them.
  virtual const db::PersistentState& inherited() const = 0;
  virtual const db::PastUse& past_use() const = 0;
  // The last of the history, oldest first. Only the first call has them.
  virtual std::vector<protocol::Account> take_recent_runs() = 0;
  virtual void save(const db::PersistentState& state, Saved saved) = 0;

  // Reservations and bookings are numbered among the applications.
  virtual Apid last_apid() const = 0;
  virtual void count_used(Apid apid) = 0;
  // It is not used up until count_used(), so a request that is refused costs no number.
  Apid next_apid() const { return Apid(number(last_apid()) + 1); }

  // Why the database cannot be written.
  virtual const std::string& problem() const = 0;
};

}  // namespace psched::daemon

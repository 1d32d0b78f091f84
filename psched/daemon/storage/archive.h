// Keeps the database up to date from a thread of its own, and carries on when the disk does not:
// the newest of what could not be written is kept and tried again, and a damaged file is set
// aside, not lost.
#pragma once

#include <atomic>
#include <functional>
#include <optional>
#include <string>
#include <utility>

#include "psched/daemon/runtime/event_loop.h"
#include "psched/daemon/storage/app_journal.h"
#include "psched/daemon/storage/storage.h"

namespace psched::daemon {

class Archive final : public Storage {
 public:
  // Reads what an earlier daemon left.
  Archive(Loop& control, std::string path, const AppJournal& journal);
  // Writes what is left.
  ~Archive() override;

  bool save(AppRecord& record) override { return journal_.save(record); }
  void erase(Apid apid) override { journal_.erase(apid); }
  void add(protocol::Account account) override;
  void add(protocol::AuditEntry entry) override;
  void find(Query query, Found found) override;
  void add(protocol::OutsideUse use) override;
  void save(db::PastUse past) override;
  const db::PastUse& past_use() const override { return past_use_; }
  std::vector<protocol::Account> take_recent_runs() override {
    return std::exchange(recent_runs_, {});
  }
  const db::PersistentState& inherited() const override { return inherited_; }
  void save(const db::PersistentState& state, Saved saved) override;
  Apid last_apid() const override { return last_apid_; }
  void count_used(Apid apid) override;
  const std::string& problem() const override { return problem_; }

  // Deletes the accounts that ended before then.
  void prune(WallTime before);

 private:
  void write_soon();
  void write_later();
  void write_unless_busy();
  void write_now(Saved saved = {});
  // On either thread, for its own list.
  void keep(std::vector<protocol::Account>& accounts, protocol::Account account);
  template <class Record>
  void drop_oldest(std::vector<Record>& records);
  void note(const std::string& problem);

  // These run on the worker, and in the constructor before it has any work.
  std::string attempt(const std::function<void(db::Database&)>& work);
  std::string write(db::Changes changes);
  void set_aside(const db::Damaged& damage);

  Loop& control_;
  const std::string path_;
  const AppJournal& journal_;
  db::PersistentState inherited_;
  db::PastUse past_use_;
  std::vector<protocol::Account> recent_runs_;
  Apid last_apid_{};
  db::Changes gathered_;
  std::string problem_;
  unsigned writes_under_way_ = 0;
  std::atomic<std::size_t> dropped_ = 0;  // Records, since the last write that worked.
  Timer batch_;
  Timer slow_batch_;

  // The worker's own.
  std::optional<db::Database> database_;
  db::Changes unwritten_;
  // For a database that replaces a damaged one.
  std::optional<db::PersistentState> newest_state_;

  Worker worker_{"archive"};
};

}  // namespace psched::daemon

#include "psched/daemon/storage/archive.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "kernel_iface/clock.h"
#include "kernel_iface/descriptor.h"
#include "kernel_iface/kernel_text.h"
#include "kernel_iface/ownership.h"
#include "psched/daemon/runtime/log.h"

namespace psched::daemon {
namespace {

// One sync then serves all the applications that ended meanwhile.
constexpr auto kBatchDelay = std::chrono::milliseconds(250);
constexpr auto kRetryDelay = std::chrono::seconds(10);
constexpr auto kSlowBatchDelay = std::chrono::seconds(10);
// While the database cannot be written: the records of each kind that wait in memory, and the
// accounts that also wait in the journal, which costs pages of memory for each.
constexpr std::size_t kMostUnwritten = 10'000;
constexpr std::size_t kMostJournaled = 500;

// Reading them takes some milliseconds of the start.
constexpr unsigned kRunsForPredictions = 10'000;

// The one fact that must survive the database itself, so that no apid is ever used twice.
std::string apid_file(const std::string& database) { return database + ".last-apid"; }

void note_last_apid(const std::string& database, Apid apid) {
  const kernel::Descriptor file(
      open(apid_file(database).c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600));
  if (file) kernel::write_all(file.get(), fmt::format("{:<20}\n", number(apid)));
}

// So that a disk that stays full costs no more memory than it must.
void merge(std::vector<protocol::OutsideUse>& all, protocol::OutsideUse use) {
  for (auto same = all.rbegin(); same != all.rend() && same->from == use.from; ++same) {
    if (same->uid != use.uid) continue;
    same->cpu_seconds += use.cpu_seconds;
    return;
  }
  all.push_back(std::move(use));
}

}  // namespace

Archive::Archive(Loop& control, std::string path, const AppJournal& journal)
    : control_(control),
      path_(std::move(path)),
      journal_(journal),
      batch_(control),
      slow_batch_(control) {
  mkdir(path_.substr(0, path_.rfind('/')).c_str(), 0755);
  last_apid_ = Apid(kernel::leading_number(kernel::try_read_file(apid_file(path_)).value_or("")));
  const auto inherit = [this](db::Database& database) {
    inherited_ = database.persistent_state();
    last_apid_ = std::max(last_apid_, database.last_apid());
    past_use_ = database.past_use();
  };
  note(attempt([&](db::Database& database) {
    inherit(database);
    recent_runs_ = database.latest_history(kRunsForPredictions);
  }));
  if (problem_.empty()) return;
  try {
    database_.reset();
    db::Database readable_on_a_full_disk(path_, /*alone=*/true);
    inherit(readable_on_a_full_disk);
  } catch (const Error&) {
    // The first problem is the one to report.
  }
}

Archive::~Archive() {
  write_now();
  worker_.finish();
}

template <class Record>
void Archive::drop_oldest(std::vector<Record>& records) {
  if (records.size() <= kMostUnwritten) return;
  const std::size_t count = records.size() - kMostUnwritten * 9 / 10;
  records.erase(records.begin(), records.begin() + count);
  if (dropped_.fetch_add(count) == 0)
    log::error("{} has not been written for so long that the oldest records are dropped", path_);
}

void Archive::keep(std::vector<protocol::Account>& accounts, protocol::Account account) {
  if (accounts.size() >= kMostJournaled)
    journal_.erase(accounts[accounts.size() - kMostJournaled].apid);
  accounts.push_back(std::move(account));
  drop_oldest(accounts);
}

void Archive::count_used(Apid apid) {
  if (apid <= last_apid_) return;
  last_apid_ = apid;
  write_soon();
}

void Archive::save(const db::PersistentState& state, Saved saved) {
  gathered_.state = state;
  write_now(std::move(saved));
}

void Archive::add(protocol::Account account) {
  keep(gathered_.accounts, std::move(account));
  // A burst must not push accounts out of the journal while the database works.
  gathered_.accounts.size() >= kMostJournaled / 2 ? write_unless_busy() : write_soon();
}

void Archive::add(protocol::AuditEntry entry) {
  gathered_.audit.push_back(std::move(entry));
  drop_oldest(gathered_.audit);
  write_soon();
}

void Archive::add(protocol::OutsideUse use) {
  merge(gathered_.outside, std::move(use));
  drop_oldest(gathered_.outside);
  write_later();
}

void Archive::save(db::PastUse past) {
  gathered_.past_use = std::move(past);
  write_later();
}

void Archive::prune(WallTime before) {
  gathered_.prune_before = before;
  write_soon();
}

void Archive::find(Query query, Found found) {
  if (batch_.pending() || slow_batch_.pending()) write_now();
  worker_.post([this, query = std::move(query), found = std::move(found)]() mutable {
    protocol::FromDaemon answer;
    const std::string problem = attempt([&](db::Database& database) { answer = query(database); });
    control_.post([found = std::move(found), answer = std::move(answer), problem]() mutable {
      found(std::move(answer), problem);
    });
  });
}

void Archive::write_later() {
  if (!slow_batch_.pending()) slow_batch_.after(kSlowBatchDelay, [this] { write_unless_busy(); });
}

void Archive::write_soon() {
  if (!batch_.pending()) batch_.after(kBatchDelay, [this] { write_unless_busy(); });
}

// Batches would pile up behind a write that waits for a lock, or for a disk that hangs.
void Archive::write_unless_busy() { writes_under_way_ > 0 ? write_soon() : write_now(); }

void Archive::write_now(Saved saved) {
  ++writes_under_way_;
  batch_.cancel();
  slow_batch_.cancel();
  gathered_.last_apid = last_apid_;
  worker_.post([this, changes = std::exchange(gathered_, {}), saved = std::move(saved)] {
    control_.post([this, saved, problem = write(changes)] {
      --writes_under_way_;
      note(problem);
      if (!problem.empty() && !batch_.pending())
        batch_.after(kRetryDelay, [this] { write_unless_busy(); });
      if (saved) saved(problem);
    });
  });
}

void Archive::note(const std::string& problem) {
  if (problem == problem_) return;
  problem_ = problem;
  if (problem.empty()) return log::info("{} can be written again", path_);
  log::error("{}; slicing goes on, and the newest of what is unwritten is kept and tried again",
             problem);
}

std::string Archive::attempt(const std::function<void(db::Database&)>& work) {
  for (bool replaced = false;; replaced = true) {
    try {
      if (database_ && access(path_.c_str(), F_OK) != 0) {
        database_.reset();
        unwritten_.state = newest_state_.value_or(inherited_);
      }
      if (!database_) {
        if (const auto why = kernel::foreign_writer_along(path_); why && geteuid() == 0) {
          throw Error("{}", *why);
        }
        // A reader's locks could hold up our writes, so only its owner may open it.
        const kernel::Descriptor created(open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
      }
      work(database_ ? *database_ : database_.emplace(path_));
      return {};
    } catch (const db::Damaged& damage) {
      if (replaced) return fmt::format("the database {} is damaged: {}", path_, damage.what());
      set_aside(damage);
    } catch (const Error& error) {
      return fmt::format("the database {} cannot be used: {}", path_, error.what());
    }
  }
}

std::string Archive::write(db::Changes changes) {
  if (geteuid() != 0 || !kernel::foreign_writer_along(path_))
    note_last_apid(path_, changes.last_apid);
  unwritten_.last_apid = changes.last_apid;
  if (changes.state) unwritten_.state = newest_state_ = std::move(changes.state);
  if (changes.prune_before) unwritten_.prune_before = changes.prune_before;
  for (protocol::Account& account : changes.accounts) keep(unwritten_.accounts, std::move(account));
  std::ranges::move(changes.audit, std::back_inserter(unwritten_.audit));
  for (protocol::OutsideUse& use : changes.outside) merge(unwritten_.outside, std::move(use));
  drop_oldest(unwritten_.audit);
  drop_oldest(unwritten_.outside);
  if (changes.past_use) unwritten_.past_use = std::move(changes.past_use);
  return attempt([this](db::Database& database) {
    database.write(unwritten_);
    for (const protocol::Account& account : unwritten_.accounts) journal_.erase(account.apid);
    unwritten_ = {};
    if (const std::size_t lost = dropped_.exchange(0))
      log::warning("{} lacks {} records from the time when it could not be written", path_, lost);
  });
}

void Archive::set_aside(const db::Damaged& damage) {
  database_.reset();
  const std::string kept =
      fmt::format("{}.damaged-{}", path_, kernel::wall_now().time_since_epoch().count());
  if (rename(path_.c_str(), kept.c_str()) != 0) return;
  for (const char* suffix : {"-wal", "-shm"}) {
    std::ignore = rename((path_ + suffix).c_str(), (kept + suffix).c_str());
  }
  log::error(
      "the database {} is damaged ({}); it is kept as {}, and a new one takes its place. "
      "sqlite3's .recover may get its history back",
      path_, damage.what(), kept);
  unwritten_.state = newest_state_.value_or(inherited_);
}

}  // namespace psched::daemon

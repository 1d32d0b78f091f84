// Holds applications to the totals of their owners and groups. It only answers: the caller keeps an
// application posted, or stopped, for as long as it is told to.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "limits/database.h"

namespace psched::limits {

struct Demand {
  std::uint64_t cpus = 0;
  Bytes memory = 0;                                // Zero if it gave no -m.
  std::string_view fewer_cpus = "lower -n or -d";  // How it could do with fewer.
  // It comes from an application that may be waiting for it, so it waits behind nobody.
  bool nested = false;
};

// Throws if it would be past a total even by itself.
void check_within(const std::vector<Quota>& quotas, Demand demand);

class Totals {
 public:
  // Why an application has to wait from now on; none if it no longer has to.
  using Verdicts = std::vector<std::pair<Apid, std::optional<std::string>>>;

  // Why one more may not be posted, and why it would have to wait if it were.
  std::optional<std::string> why_not_posted(const std::vector<Quota>& quotas) const;
  std::optional<std::string> why_wait(const std::vector<Quota>& quotas, Demand demand) const;
  // The total that it would still be short of, once every application but these had ended.
  std::optional<std::string> shortage_beside(const std::vector<Quota>& quotas, Demand demand,
                                             const std::set<Apid>& staying) const;

  // It counts as posted, and nothing more until ask() or mark_launched(). One that has no quota is
  // not kept, and the other calls pass over it.
  void add(Apid apid, UserId uid, const std::vector<Quota>& quotas, Demand demand);
  // It is ready to start, and counts from when the totals let it.
  void ask(Apid apid);
  // Whatever the totals say.
  void mark_launched(Apid apid, bool launched);
  // Throws if it is past a total by itself.
  void set_measured(Apid apid, Bytes memory);
  void remove(Apid apid);

  // What follows from the calls since the last time.
  Verdicts review();
  std::uint64_t in_use(const std::string& holder, Measure measure) const;

 private:
  using Amounts = std::array<std::uint64_t, kMeasures>;

  struct Pool {
    Quota quota;
    Amounts used{};
    // The total that the first of those who wait is short of, and how many have passed it since.
    std::optional<Rule> awaited;
    unsigned overtakes = 0;
    std::set<Apid> growing;  // Launched, and past the memory that they have claimed.
  };
  struct Entry {
    UserId uid = 0;
    std::vector<Pool*> pools;
    Demand demand;
    Bytes measured = 0;
    bool admitted = false;
    bool launched = false;

    Amounts amounts() const;
  };
  struct User {
    std::set<Apid> waiting;
    std::uint64_t cpus = 0;  // Admitted.
  };

  static std::optional<Rule> exceeded(const Pool& pool, Demand demand);
  static std::optional<Rule> bars_newcomer(const Pool& pool, Demand demand);
  void amend(Apid apid, const auto& change);
  void count(Apid apid, const Entry& entry, int sign);
  void admit_nested();
  bool admit_next();
  void stop_growth();

  std::map<std::string, Pool> pools_;  // By holder.
  std::map<Apid, Entry> entries_;
  std::map<UserId, User> users_;
  std::set<Apid> nested_waiting_;
  std::set<Apid> stopped_;
  bool changed_ = false;
  Verdicts verdicts_;
};

}  // namespace psched::limits

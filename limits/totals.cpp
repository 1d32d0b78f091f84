#include "limits/totals.h"

#include <algorithm>
#include <utility>

#include "config/error.h"
#include "config/spelling.h"

namespace psched::limits {
namespace {

// A small application that fits need not wait behind a large one, but only so many go first.
constexpr unsigned kMostOvertakes = 4;

constexpr std::size_t index_of(Measure measure) { return static_cast<std::size_t>(measure); }

// One without -m needs some memory too.
std::uint64_t needed(Measure measure, Demand demand) {
  const std::array<std::uint64_t, kMeasures> amounts{demand.cpus, std::max<Bytes>(demand.memory, 1),
                                                     1, 0};
  return amounts.at(index_of(measure));
}

std::string total_in(const Quota& quota, Rule total) {
  return describe(total, quota.totals.at(total));
}

std::string wait_reason(const Quota& quota, Rule total) {
  return fmt::format(
      "the applications of {} may together have {}; it runs when enough of them have ended",
      quota.holder, total_in(quota, total));
}

}  // namespace

void check_within(const std::vector<Quota>& quotas, Demand demand) {
  for (const Quota& quota : quotas) {
    for (const auto& [total, limit] : quota.totals) {
      const Measure measure = measure_of(total);
      if (needed(measure, demand) <= limit.value) continue;
      if (limit.value == 0) {
        throw Error("the total {} lets nothing run; ask an administrator", total_in(quota, total));
      }
      const bool cpus = measure == Measure::cpus;
      throw Error("it needs {}, which is past the total {}; {}, or ask for a higher limit",
                  cpus ? counted(demand.cpus, "CPU") : describe_size(demand.memory),
                  total_in(quota, total), cpus ? demand.fewer_cpus : "lower -m or -n");
    }
  }
}

Totals::Amounts Totals::Entry::amounts() const {
  if (!admitted) return {0, 0, 0, 1};
  return {demand.cpus, std::max(demand.memory, measured), 1, launched ? 0U : 1U};
}

std::optional<Rule> Totals::exceeded(const Pool& pool, Demand demand) {
  for (const auto& [total, limit] : pool.quota.totals) {
    const Measure measure = measure_of(total);
    if (measure == Measure::posted) continue;
    if (pool.used.at(index_of(measure)) + needed(measure, demand) > limit.value) return total;
  }
  return std::nullopt;
}

std::optional<Rule> Totals::bars_newcomer(const Pool& pool, Demand demand) {
  if (const auto total = exceeded(pool, demand)) return total;
  return demand.nested || pool.overtakes < kMostOvertakes ? std::nullopt : pool.awaited;
}

std::uint64_t Totals::in_use(const std::string& holder, Measure measure) const {
  const auto found = pools_.find(holder);
  return found == pools_.end() ? 0 : found->second.used.at(index_of(measure));
}

std::optional<std::string> Totals::why_not_posted(const std::vector<Quota>& quotas) const {
  for (const Quota& quota : quotas) {
    const std::uint64_t posted = in_use(quota.holder, Measure::posted);
    for (const auto& [total, limit] : quota.totals) {
      if (measure_of(total) != Measure::posted || posted < limit.value) continue;
      return fmt::format("{} has {} posted, the most that {} allows; wait for some to start",
                         quota.holder, counted(posted, "application"), describe(total, limit));
    }
  }
  return std::nullopt;
}

std::optional<std::string> Totals::why_wait(const std::vector<Quota>& quotas, Demand demand) const {
  for (const Quota& quota : quotas) {
    const auto pool = pools_.find(quota.holder);
    if (pool == pools_.end()) continue;
    if (const auto total = bars_newcomer(pool->second, demand))
      return wait_reason(pool->second.quota, *total);
  }
  return std::nullopt;
}

std::optional<std::string> Totals::shortage_beside(const std::vector<Quota>& quotas, Demand demand,
                                                   const std::set<Apid>& staying) const {
  for (const Quota& quota : quotas) {
    Pool left{quota};
    const auto is_this = [&](const Pool* pool) { return pool->quota.holder == quota.holder; };
    for (const Apid apid : staying) {
      const auto entry = entries_.find(apid);
      if (entry == entries_.end() || std::ranges::none_of(entry->second.pools, is_this)) continue;
      const Amounts amounts = entry->second.amounts();
      for (std::size_t at = 0; at < kMeasures; ++at) left.used.at(at) += amounts.at(at);
    }
    if (const auto total = exceeded(left, demand))
      return "room under the total " + total_in(quota, *total);
  }
  return std::nullopt;
}

void Totals::count(Apid apid, const Entry& entry, int sign) {
  const Amounts amounts = entry.amounts();
  for (Pool* pool : entry.pools) {
    for (std::size_t at = 0; at < kMeasures; ++at) pool->used.at(at) += sign * amounts.at(at);
    pool->growing.erase(apid);
    if (sign > 0 && entry.launched && entry.measured > entry.demand.memory)
      pool->growing.insert(apid);
  }
  users_[entry.uid].cpus += sign * amounts[index_of(Measure::cpus)];
  changed_ = true;
}

void Totals::amend(Apid apid, const auto& change) {
  const auto found = entries_.find(apid);
  if (found == entries_.end()) return;
  count(apid, found->second, -1);
  change(found->second);
  count(apid, found->second, 1);
}

void Totals::add(Apid apid, UserId uid, const std::vector<Quota>& quotas, Demand demand) {
  if (quotas.empty()) return;
  Entry& entry = entries_[apid] = {.uid = uid, .demand = demand};
  for (const Quota& quota : quotas)
    entry.pools.push_back(&pools_.try_emplace(quota.holder, Pool{quota}).first->second);
  count(apid, entry, 1);
}

void Totals::ask(Apid apid) {
  amend(apid, [&](Entry& entry) {
    if (entry.admitted || users_[entry.uid].waiting.contains(apid)) return;
    for (Pool* pool : entry.pools) {
      const auto total = bars_newcomer(*pool, entry.demand);
      if (!total) continue;
      pool->awaited = pool->awaited.value_or(*total);
      users_[entry.uid].waiting.insert(apid);
      if (entry.demand.nested) nested_waiting_.insert(apid);
      verdicts_.emplace_back(apid, wait_reason(pool->quota, *total));
      return;
    }
    entry.admitted = true;
    for (Pool* pool : entry.pools) pool->overtakes += pool->awaited ? 1 : 0;
  });
}

void Totals::mark_launched(Apid apid, bool launched) {
  amend(apid, [&](Entry& entry) {
    entry.admitted = true;
    entry.launched = launched;
  });
}

void Totals::set_measured(Apid apid, Bytes memory) {
  amend(apid, [&](Entry& entry) { entry.measured = memory; });
  const auto found = entries_.find(apid);
  if (found == entries_.end()) return;
  for (const Pool* pool : found->second.pools) {
    for (const auto& [total, limit] : pool->quota.totals) {
      if (measure_of(total) != Measure::memory || memory <= limit.value) continue;
      throw Error("it has {} of memory, which is past the total {}", describe_size(memory),
                  describe(total, limit));
    }
  }
}

void Totals::remove(Apid apid) {
  const auto gone = entries_.extract(apid);
  if (!gone) return;
  count(apid, gone.mapped(), -1);
  users_[gone.mapped().uid].waiting.erase(apid);
  nested_waiting_.erase(apid);
  stopped_.erase(apid);
  std::erase_if(verdicts_, [apid](const auto& verdict) { return verdict.first == apid; });
}

Totals::Verdicts Totals::review() {
  if (!changed_) return {};
  admit_nested();
  while (admit_next()) continue;
  stop_growth();
  changed_ = false;
  return std::exchange(verdicts_, {});
}

void Totals::admit_nested() {
  for (const Apid apid : std::exchange(nested_waiting_, {})) {
    const Entry& waiting = entries_.at(apid);
    if (waiting.admitted) continue;
    const auto is_full = [&](const Pool* pool) {
      return exceeded(*pool, waiting.demand).has_value();
    };
    if (std::ranges::any_of(waiting.pools, is_full)) {
      nested_waiting_.insert(apid);
      continue;
    }
    amend(apid, [](Entry& entry) { entry.admitted = true; });
    users_[waiting.uid].waiting.erase(apid);
    verdicts_.emplace_back(apid, std::nullopt);
  }
}

// Each user's earliest, beginning with whoever holds least. One that is short of a group's total
// keeps the other members from it.
bool Totals::admit_next() {
  std::vector<std::pair<std::uint64_t, Apid>> firsts;
  for (const auto& [uid, user] : users_) {
    if (!user.waiting.empty()) firsts.emplace_back(user.cpus, *user.waiting.begin());
  }
  std::ranges::sort(firsts);
  for (auto& [holder, pool] : pools_) pool.awaited.reset();
  for (const auto& [cpus, apid] : firsts) {
    const Entry& first = entries_.at(apid);
    const auto barred = std::ranges::find_if(first.pools, [&](Pool* pool) {
      if (!pool->awaited) pool->awaited = exceeded(*pool, first.demand);
      return pool->awaited.has_value();
    });
    if (barred != first.pools.end()) continue;
    amend(apid, [](Entry& entry) { entry.admitted = true; });
    for (Pool* pool : first.pools) pool->overtakes = 0;
    users_[first.uid].waiting.erase(apid);
    verdicts_.emplace_back(apid, std::nullopt);
    return true;
  }
  return false;
}

// Those that have claimed less than they use can outgrow a total together. Then only the earliest
// goes on, so that it finishes and makes room.
void Totals::stop_growth() {
  std::set<Apid> stopped;
  for (const auto& [holder, pool] : pools_) {
    for (const auto& [total, limit] : pool.quota.totals) {
      const bool past = measure_of(total) == Measure::memory &&
                        pool.used[index_of(Measure::memory)] > limit.value;
      if (!past || pool.growing.empty()) continue;
      for (auto apid = std::next(pool.growing.begin()); apid != pool.growing.end(); ++apid) {
        if (!stopped.insert(*apid).second || stopped_.contains(*apid)) continue;
        verdicts_.emplace_back(*apid, wait_reason(pool.quota, total));
      }
    }
  }
  for (const Apid apid : std::exchange(stopped_, stopped)) {
    if (!stopped.contains(apid)) verdicts_.emplace_back(apid, std::nullopt);
  }
}

}  // namespace psched::limits

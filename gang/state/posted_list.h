// The posted applications, kept in order: prime ones, then by priority, then by ticket, then by
// arrival.
#pragma once

#include <algorithm>
#include <vector>

#include "gang/state/application.h"

namespace psched::gang {

class PostedList {
 public:
  // A copy of what a pass over thousands of applications needs, so that it need not visit each.
  struct Entry {
    const Application* app = nullptr;
    const UserTotals* user = nullptr;
    const Sweep* sweep = nullptr;
    Apid apid{};
    Duration time{};  // Its --time, or the maximum if it gave none.
    Bytes memory = 0;
    int rank = 0;
    unsigned cpus = 0;
    bool eligible = false;  // It is not held, suspended or terminated.
    bool in_reservation = false;
    bool nested = false;

    bool waits_for_sweep() const { return sweep != nullptr && sweep->full(); }
  };

  static bool precedes(const Application& left, const Application& right);
  const std::vector<Entry>& entries() const { return entries_; }
  unsigned eligible() const { return eligible_; }
  // How many have ever been posted.
  std::uint64_t arrivals() const { return arrivals_; }

  void add(Application& app, Ticket ticket);
  void remove(const Application& app);
  // Calls `change`, which alters the application, and moves that to its new position.
  void amend(const Application& app, const auto& change) {
    remove(app);
    change();
    insert(app);
  }
  // Calls `change` with each application in order, which may give it another ticket.
  void reorder(const auto& change) {
    for (const Entry& entry : entries_) change(*entry.app);
    std::ranges::sort(
        entries_, precedes, [](const Entry& entry) -> auto& { return *entry.app; });
  }
  // Calls `change` with each application. It must leave their order as it is.
  void amend_all(const auto& change) {
    eligible_ = 0;
    for (Entry& entry : entries_) {
      change(*entry.app);
      entry = entry_for(*entry.app);
      eligible_ += entry.eligible ? 1 : 0;
    }
  }

 private:
  static Entry entry_for(const Application& app);
  std::vector<Entry>::iterator position(const Application& app);
  void insert(const Application& app);

  std::vector<Entry> entries_;
  unsigned eligible_ = 0;
  std::uint64_t arrivals_ = 0;
};

}  // namespace psched::gang

// The order in which posted applications are considered: prime ones, then by priority, then by
// ticket. Tickets take the users in turn, as start-time fair queuing does: a user's first gets the
// number being served, and each further one the next. A number serves only a few who come after it
// is called, so only so many can ever get ahead of an application.
#pragma once

#include <vector>

#include "gang/state/application.h"

namespace psched::gang {

class PostedList {
 public:
  // What a pass over thousands of them needs, without visiting each application.
  struct Entry {
    Application* app = nullptr;
    const Shape* shape = nullptr;  // None while it may not be launched.
    const User* user = nullptr;
    Apid apid{};
    int rank = 0;
    unsigned cpus = 0;
    Duration time{};  // The maximum if it gave none.
    bool in_reservation = false;
  };

  static int rank_of(const Application& app);

  // Gives it the place that it would get, and changes nothing else.
  void number(Application& app) const;
  void add(Application& app);
  // For a change to anything that an entry holds: remove it, change it, and put it back.
  void remove(const Application& app);
  void put_back(Application& app);
  // After every shape has changed.
  void refresh();
  void serve(const Application& app);

  static bool precedes(const Application& left, const Application& right);
  const std::vector<Entry>& entries() const { return entries_; }
  unsigned eligible() const { return eligible_; }

 private:
  static Entry entry_for(Application& app);
  std::vector<Entry>::iterator position(const Application& app);

  std::vector<Entry> entries_;
  unsigned eligible_ = 0;
  std::uint64_t serving_ = 0;
  std::uint64_t served_since_ = 0;  // The first arrival since that number came up.
  unsigned walk_ins_ = 0;
  std::uint64_t highest_ = 0;
  std::uint64_t arrivals_ = 0;
};

}  // namespace psched::gang

// Makes jobs of an accounting file's records: one for each job, and none for a step.
#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "psched/sim/traces/records.h"

namespace psched::sim {

class JobList {
 public:
  // The records that follow come from another run of sacct.
  void begin_run() { alike_in_run_.clear(); }
  // Throws if it may be a step, and the columns cannot tell.
  void add(Record record);
  void add_step(std::string_view id);
  Workload finish() &&;

 private:
  void refuse_if_like_step(const Record& record) const;
  std::string key_of(const Record& record);

  std::vector<Record> records_;
  std::unordered_multimap<std::string, std::size_t> by_key_;
  std::map<std::string, unsigned> alike_in_run_;
  std::unordered_set<std::string> ids_of_jobs_;
  std::unordered_set<std::string> ids_with_steps_;
  bool has_plain_ids_ = false;
  unsigned repeats_ = 0;
};

}  // namespace psched::sim

#include "psched/slurm_commands/dependencies.h"

#include "config/error.h"
#include "config/spelling.h"
#include "config/text.h"
#include "psched/protocol/task_names.h"

namespace psched::slurm_commands {
namespace {

protocol::After condition_named(std::string_view name) {
  using enum protocol::After;
  if (name == "afterok") return success;
  if (name == "afterany") return end;
  if (name == "afternotok") return failure;
  if (name == "after") return start;
  if (name == "aftercorr") return corresponding;
  throw UsageError(
      "--dependency: '{}' is not after, afterok, afterany, afternotok, aftercorr or singleton",
      excerpt(name));
}

}  // namespace

Dependencies parse_dependencies(std::string_view typed) {
  const std::string text = lowered(typed);
  if (text.find_first_of("?+") != std::string::npos) {
    throw UsageError(
        "--dependency cannot be honoured with ? or +: all conditions must be met, "
        "and without a delay");
  }
  Dependencies found;
  protocol::After after = protocol::After::end;
  for (const std::string_view item : split(text, ',')) {
    found.is_singleton |= item == "singleton";
    if (item == "singleton" || item.empty() || item == "0") continue;
    std::vector<std::string_view> ids = split(item, ':');
    // An id by itself goes with the condition before it.
    if (ids.size() > 1) {
      after = condition_named(ids.front());
      ids.erase(ids.begin());
    }
    for (const std::string_view id : ids)
      found.of_jobs.push_back({after, protocol::parse_task_ref(id)});
  }
  return found;
}

}  // namespace psched::slurm_commands

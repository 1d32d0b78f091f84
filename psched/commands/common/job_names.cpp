#include "psched/commands/common/job_names.h"

#include <unistd.h>

#include <algorithm>

#include "config/error.h"
#include "config/spelling.h"
#include "config/text.h"
#include "psched/commands/common/table.h"
#include "psched/protocol/task_names.h"

namespace psched::commands {
namespace {

bool consists_of(std::string_view text, std::string_view letters) {
  return !text.empty() && text.find_first_not_of(letters) == std::string_view::npos;
}

// None for a task that the job does not have.
std::optional<FoundJob> as_named(protocol::JobStatus job, protocol::TaskRef ref) {
  if (ref.job != job.id && ref.indices.empty()) {
    const std::vector<protocol::TaskIndex> all = indices_of({job, {}});
    const std::size_t place = number(ref.job) - number(job.id) - 1;
    if (place >= all.size()) return std::nullopt;
    ref = {job.id, std::to_string(all[place])};
  }
  if (ref.job != job.id) return std::nullopt;
  FoundJob found{std::move(job), std::move(ref)};
  if (!found.tasks.indices.empty() && indices_of(found).empty()) return std::nullopt;
  return found;
}

std::vector<FoundJob> find_by_name(const std::string& name, const UserList& users,
                                   const ListJobs& list) {
  const UserList owners = users.empty() ? UserList{{std::to_string(geteuid())}} : users;
  std::vector<FoundJob> found;
  for (const bool ended : {false, true}) {
    for (const protocol::JobStatus& job : list({.name = name, .ended = ended})) {
      if (!owners.has(job.uid, job.user)) continue;
      if (ended) found.clear();
      found.push_back({job, {job.id}});
    }
    if (!found.empty()) break;
  }
  return found;
}

}  // namespace

std::optional<Apid> JobName::apid() const {
  if (!ref || text.find('_') != std::string::npos) return std::nullopt;
  return ref->job;
}

JobName parse_job_name(std::string_view text) {
  const std::string_view word = trim(text);
  if (word.empty() || consists_of(word.substr(word.starts_with('+') ? 1 : 0), "0123456789")) {
    return {std::string(word), protocol::TaskRef{parse_apid(word)}};
  }
  const std::size_t mark = word.find('_');
  const bool has_tasks = mark != std::string_view::npos &&
                         consists_of(word.substr(0, mark), "0123456789") &&
                         consists_of(word.substr(mark + 1), "0123456789[],:-*");
  if (has_tasks) return {std::string(word), protocol::parse_task_ref(word)};
  return {std::string(text)};
}

std::vector<FoundJob> find_jobs(const JobName& name, const UserList& users, const ListJobs& list) {
  if (!name.ref) return find_by_name(name.text, users, list);
  std::vector<FoundJob> found;
  for (protocol::JobStatus& job : list({.ids = {name.ref->job}, .ended = true})) {
    if (!users.empty() && !users.has(job.uid, job.user)) continue;
    if (auto named = as_named(std::move(job), *name.ref)) found.push_back(std::move(*named));
  }
  return found;
}

std::string no_such_job(const JobName& name, const UserList& users) {
  const std::string whose = users.empty() ? "yours" : excerpt(joined(users.users, " or "));
  const std::string what =
      name.ref ? fmt::format("there is no detached job {}{}", excerpt(name.text),
                             users.empty() ? "" : " of " + whose)
               : fmt::format("no job of {} is named '{}'", whose, excerpt(name.text));
  return what + "; apstat --jobs lists the jobs";
}

void refuse_name(const JobName& name, const UserList& users, std::string_view cause) {
  throw UsageError("'{}' is not an apid, and {}", excerpt(name.text),
                   cause.empty() ? no_such_job(name, users) : std::string(cause));
}

std::vector<protocol::TaskIndex> indices_of(const FoundJob& found) {
  const std::string& array = found.job.options.array;
  std::vector<protocol::TaskIndex> all = protocol::parse_array(array.empty() ? "0" : array).indices;
  if (found.tasks.indices.empty()) return all;
  const auto named = protocol::parse_array(found.tasks.indices).indices;
  std::erase_if(all, [&](auto index) { return !std::ranges::binary_search(named, index); });
  return all;
}

}  // namespace psched::commands

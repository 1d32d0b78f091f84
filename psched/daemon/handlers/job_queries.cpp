#include "psched/daemon/handlers/job_queries.h"

#include <algorithm>
#include <set>

#include "kernel_iface/kernel_text.h"
#include "psched/daemon/jobs/job_status.h"

namespace psched::daemon {
namespace {

// A page's room, in tasks shown. A job takes some for itself, and for each task that it looks at.
constexpr std::size_t kRoomOfPage = 2000;
constexpr std::size_t kRoomOfJob = 8;
constexpr std::size_t kTasksSeenPerShown = 100;

bool matches(const Job& job, const protocol::JobFilter& filter) {
  return (filter.ended || !job.has_ended()) &&
         (filter.name.empty() || printable(filter.name) == job.options().name) &&
         (filter.user.empty() || filter.user == job.record().application.posting.user ||
          filter.user == std::to_string(job.uid()));
}

bool is_wanted(TaskState state, protocol::TaskDetail detail) {
  using enum protocol::TaskDetail;
  return detail == all || (detail == not_waiting && state != TaskState::waiting) ||
         (detail == running && state == TaskState::running);
}

}  // namespace

JobQueries::JobQueries(Dependencies dependencies) : deps_(dependencies) {
  deps_.jobs.observe([this](const Job& job, const Positions& /*changed*/) {
    for (auto [waiter, end] = waiters_.equal_range(job.id()); waiter != end;)
      waiter = answer_if_ended(job, waiter->second) ? waiters_.erase(waiter) : std::next(waiter);
  });
}

// An ending may name the job's files.
bool JobQueries::may_see_all(const Client& client, const Job& job) const {
  return client.peer().uid == job.uid() || deps_.authority.is_administrator(client.peer());
}

protocol::JobStatus JobQueries::show(const Client& client, const Job& job) const {
  protocol::JobStatus shown = status_of(job);
  if (job.count(TaskState::waiting) > 0) {
    auto [what, reason] = deps_.runs.wait_of(job);
    shown.waits_for = what;
    shown.reason = std::move(reason);
  }
  if (const std::string halted = deps_.runs.describe_halted(job); !halted.empty())
    shown.reason += (shown.reason.empty() ? "" : "; ") + halted;
  may_see_all(client, job) ? void(shown.details = job.record().details) : shown.ending.clear();
  return shown;
}

std::optional<unsigned> JobQueries::add_tasks(const Client& client, const Job& job,
                                              const protocol::JobFilter& filter, unsigned from,
                                              std::size_t& room, protocol::JobStatus& shown) const {
  for (unsigned position = from; position < job.size(); ++position) {
    if (!is_wanted(job.task(position).state, filter.tasks)) continue;
    if (room == 0) return position;
    --room;
    protocol::TaskStatus& task = shown.tasks.emplace_back(status_of(job, position));
    if (!may_see_all(client, job)) task.ending.clear();
    if (!filter.steps) continue;
    for (const auto& [number, step] : job.steps(position)) task.steps.push_back(step);
    room -= std::min(room, task.steps.size());
  }
  return std::nullopt;
}

// `from` has a job and, in place of indices, the position to go on from.
void JobQueries::handle(const ClientPtr& client, const protocol::QueryQueue& query) const {
  client->expect_long_reply();
  const protocol::TaskRef from = query.from.value_or(protocol::TaskRef{});
  std::set<Apid> named;
  for (const Apid id : query.filter.ids) {
    if (const Job* job = deps_.jobs.owner_of(id)) named.insert(job->id());
  }
  protocol::Queue page;
  std::size_t room = kRoomOfPage;
  const auto& all = deps_.jobs.all();
  for (auto next = all.lower_bound(from.job); next != all.end() && !page.next; ++next) {
    const auto& [id, job] = *next;
    if (!matches(job, query.filter) || !(query.filter.ids.empty() || named.contains(id))) continue;
    if (room == 0) {
      page.next = {id};
      break;
    }
    const unsigned first = id == from.job ? kernel::leading_number<unsigned>(from.indices) : 0;
    // The client has the rest from the last page.
    auto& shown = page.jobs.emplace_back(first > 0 ? protocol::JobStatus{id} : show(*client, job));
    if (const auto full = add_tasks(*client, job, query.filter, first, room, shown))
      page.next = {id, std::to_string(*full)};
    room -= std::min(room, kRoomOfJob + (job.size() + job.record().size / 16) / kTasksSeenPerShown);
  }
  client->reply_at_length(std::move(page));
}

bool JobQueries::answer_if_ended(const Job& job, const Waiter& waiter) const {
  if (job.has_any_until(TaskState::running, waiter.tasks)) return false;
  protocol::JobEnded ended = summarize(job, waiter.tasks);
  if (!may_see_all(*waiter.client, job)) ended.ending.clear();
  deps_.changes.reply_when_applied(waiter.client, std::move(ended));
  return true;
}

void JobQueries::handle(const ClientPtr& client, const protocol::AwaitJob& request) {
  Waiter waiter{client, deps_.jobs.select(request.tasks)};
  const Apid id = waiter.tasks.job;
  if (answer_if_ended(*deps_.jobs.find(id), waiter)) return;
  waiters_.emplace(id, std::move(waiter));
  client->on_hangup([this, gone = client.get()] {
    std::erase_if(waiters_, [&](const auto& entry) { return entry.second.client.get() == gone; });
  });
}

}  // namespace psched::daemon

#include "psched/daemon/handlers/job_queries.h"

#include <algorithm>
#include <climits>
#include <set>

#include "kernel_iface/kernel_text.h"
#include "psched/daemon/jobs/job_status.h"
#include "psched/protocol/task_names.h"

namespace psched::daemon {
namespace {

// A page's room, in tasks shown. A job takes some for itself, and for each task that it looks at.
constexpr std::size_t kRoomOfPage = 2000;
constexpr std::size_t kRoomOfJob = 8;
constexpr std::size_t kTasksSeenPerShown = 100;

bool matches(const Job& job, const protocol::JobFilter& filter) {
  const bool is_unlisted = job.options().is_herald && job.count(TaskState::failed) == 0;
  return (filter.ended || !job.has_ended()) && (!is_unlisted || !filter.ids.empty()) &&
         (filter.name.empty() || printable(filter.name) == job.options().name) &&
         (filter.user.empty() || filter.user == job.record().application.posting.user ||
          filter.user == std::to_string(job.uid()));
}

bool is_wanted(TaskState state, protocol::TaskDetail detail) {
  using enum protocol::TaskDetail;
  return detail == all || (detail == not_waiting && state != TaskState::waiting) ||
         (detail == running && state == TaskState::running) ||
         (detail == unsuccessful && state > TaskState::completed);
}

}  // namespace

JobQueries::JobQueries(Dependencies dependencies) : deps_(dependencies) {
  deps_.jobs.observe([this](const Job& job, const Positions& /*changed*/) {
    for (auto [waiter, end] = waiters_.equal_range(job.id()); waiter != end;)
      waiter = answer_if_ended(job, waiter->second) ? waiters_.erase(waiter) : std::next(waiter);
  });
}

// An ending may name the job's files.
bool JobQueries::may_see_all(const Client& client, UserId owner) const {
  return client.peer().uid == owner || deps_.authority.is_administrator(client.peer());
}

protocol::JobStatus JobQueries::show(const Client& client, const Job& job) const {
  protocol::JobStatus shown = status_of(job);
  if (job.count(TaskState::waiting) > 0) {
    auto [what, reason] = deps_.runs.wait_of(job);
    shown.waits_for = what;
    shown.reason = std::move(reason);
  }
  for (const Apid slot : deps_.slots.of(job)) {
    const auto leased = static_cast<unsigned>(deps_.slots.lease_of(job, slot).size());
    if (leased < 2) continue;
    shown.counts[TaskState::running] -= leased - 1;
    shown.counts[TaskState::waiting] += leased - 1;
  }
  if (const std::string halted = deps_.runs.describe_halted(job); !halted.empty())
    shown.reason += (shown.reason.empty() ? "" : "; ") + halted;
  may_see_all(client, job.uid()) ? void(shown.details = job.record().details)
                                 : shown.ending.clear();
  return shown;
}

// None if the whole job is meant.
std::optional<Positions> JobQueries::named_tasks(const Job& job,
                                                 const protocol::JobFilter& filter) const {
  std::optional<Positions> named;
  for (const protocol::TaskRef& ref : filter.named) {
    if (deps_.jobs.owner_of(ref.job) != &job) continue;
    if (!named) named.emplace();
    try {
      const TaskSet tasks = deps_.jobs.select(ref);
      if (!tasks.positions) return std::nullopt;
      std::ranges::copy(*tasks.positions, back_inserter(*named));
    } catch (const Rejection&) {
      continue;
    }
    if (named->size() > protocol::kMostTasks)
      throw Error("name at most {} tasks", protocol::kMostTasks);
  }
  if (named) std::ranges::sort(*named);
  if (named) named->erase(std::unique(named->begin(), named->end()), named->end());
  return named;
}

std::optional<unsigned> JobQueries::add_tasks(const Job& job, const protocol::JobFilter& filter,
                                              unsigned from, std::size_t& room,
                                              protocol::JobStatus& shown,
                                              Positions& digests) const {
  const std::optional<Positions> named = named_tasks(job, filter);
  if (!named && filter.tasks == protocol::TaskDetail::none) return std::nullopt;
  const std::size_t count = named ? named->size() : job.size();
  for (std::size_t at = named ? std::ranges::lower_bound(*named, from) - named->begin() : from;
       at < count && shown.tasks.size() < filter.most_tasks.value_or(UINT_MAX); ++at) {
    const auto position = named ? (*named)[at] : static_cast<unsigned>(at);
    const TaskRecord& record = job.task(position);
    const bool awaits_worker =
        record.leased && deps_.slots.lease_of(job, record.apid).front() != position;
    const TaskState state = awaits_worker ? TaskState::waiting : record.state;
    if (!named && !is_wanted(state, filter.tasks)) continue;
    if (room == 0) return position;
    --room;
    protocol::TaskStatus& task = shown.tasks.emplace_back(status_of(job, position));
    if (awaits_worker) task = {.index = task.index, .id = task.id, .runs = task.runs - 1};
    if (job.is_digest(record)) digests.push_back(position);
    if (!filter.steps) continue;
    for (const auto& [number, step] : job.steps(position)) task.steps.push_back(step);
    room -= std::min(room, task.steps.size());
  }
  room -= std::min(room, count / kTasksSeenPerShown);
  return std::nullopt;
}

void JobQueries::send(const ClientPtr& client, protocol::Queue page,
                      const JobStore::Tasks& stored) const {
  for (protocol::JobStatus& job : page.jobs) {
    const bool is_open = may_see_all(*client, job.uid);
    for (protocol::TaskStatus& task : job.tasks) {
      const auto found = stored.find({job.id, number(task.id) - number(job.id) - 1});
      if (found != stored.end()) complete(task, found->second);
      if (!is_open) task.ending.clear();
    }
  }
  client->reply_at_length(std::move(page));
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
  std::vector<TaskSet> digests;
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
    auto& shown =
        page.jobs.emplace_back(first > 0 ? protocol::JobStatus{id, job.uid()} : show(*client, job));
    Positions ended;
    if (const auto full = add_tasks(job, query.filter, first, room, shown, ended))
      page.next = {id, std::to_string(*full)};
    if (!ended.empty()) digests.push_back({id, std::move(ended)});
    room -= std::min(room, kRoomOfJob + job.record().size / 16 / kTasksSeenPerShown);
  }
  if (digests.empty()) return send(client, std::move(page), {});
  deps_.store.read(std::move(digests),
                   [this, client, page = std::move(page)](const JobStore::Tasks& stored) mutable {
                     send(client, std::move(page), stored);
                   });
}

bool JobQueries::answer_if_ended(const Job& job, const Waiter& waiter) const {
  if (job.has_any_until(TaskState::running, waiter.tasks)) return false;
  protocol::JobEnded ended = summarize(job, waiter.tasks);
  if (!may_see_all(*waiter.client, job.uid())) ended.ending.clear();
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

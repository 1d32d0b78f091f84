#include "psched/daemon/jobs/slots.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "psched/daemon/runtime/log.h"

namespace psched::daemon {
namespace {

// An application of its own costs a longer task under a hundredth of its time.
constexpr Duration kShortTask = std::chrono::seconds(1);
constexpr unsigned kFewestWaiting = 32;
constexpr Duration kUsualLease = protocol::kLongestLease / 2;
constexpr unsigned kLargestLease = 256;
// It is then placed anew. This also bounds what a worker could gain on its time limit by lying.
constexpr Duration kLifeOfSlot = std::chrono::seconds(10);

}  // namespace

Slots::Slots(Dependencies dependencies) : deps_(std::move(dependencies)) {
  deps_.jobs.observe([this](const Job& job, const Positions& /*changed*/) {
    if (!job.waiting().empty() && !job.options().held) return;
    if (const std::optional<Apid> needless = posted(job))
      deps_.lifecycle.feed(*needless, Event::over);
    if (job.has_ended() && of(job).empty()) sweeps_.erase(job.id());
  });
}

void Slots::note_run(const Job& job, Duration length) {
  if (!job.options().may_use_slots || !job.is_array()) return;
  std::optional<Duration>& pace = sweeps_[job.id()].pace;
  const Duration counted = std::clamp<Duration>(length, Duration(1), 2 * kShortTask);
  pace = (3 * pace.value_or(counted) + counted) / 4;
}

// What one task leaves in /dev/shm would count against the -m of the next.
bool Slots::suit(const Job& job) const {
  const gang::Request& request = job.record().application.posting.request;
  const auto sweep = sweeps_.find(job.id());
  return sweep != sweeps_.end() && sweep->second.pace.value_or(kShortTask) < kShortTask &&
         !request.declares_memory() &&
         request.time.value_or(Duration::max()) >= 3 * protocol::kLongestLease &&
         (!sweep->second.slots.empty() || job.count(TaskState::waiting) >= kFewestWaiting);
}

void Slots::add(const AppRecord& slot) { sweeps_[slot.task.value().job].slots[slot.posting.apid]; }

std::vector<Apid> Slots::of(const Job& job) const {
  const auto sweep = sweeps_.find(job.id());
  if (sweep == sweeps_.end()) return {};
  const auto apids = std::views::keys(sweep->second.slots);
  return {apids.begin(), apids.end()};
}

// Only the latest can be.
std::optional<Apid> Slots::posted(const Job& job) const {
  const auto sweep = sweeps_.find(job.id());
  if (sweep == sweeps_.end() || sweep->second.slots.empty()) return std::nullopt;
  const Apid latest = sweep->second.slots.rbegin()->first;
  return deps_.apps.find(latest)->record.awaits_runner() ? std::optional(latest) : std::nullopt;
}

const Positions& Slots::lease_of(const Job& job, Apid slot) const {
  return sweeps_.at(job.id()).slots.at(slot).lease;
}

void Slots::restore(Job& job) {
  std::map<Apid, Positions> leases;
  for (unsigned position = 0; position < job.size(); ++position) {
    if (job.task(position).leased) leases[job.task(position).apid].push_back(position);
  }
  const std::vector<Apid> adopted = of(job);
  for (auto& [apid, lease] : leases) {
    if (std::ranges::binary_search(adopted, apid)) {
      sweeps_.at(job.id()).slots.at(apid) = {.lease = std::move(lease), .has_leased = true};
    } else {
      settle(job, apid, lease, nullptr, /*is_lost=*/true);
      deps_.store.close_slot(job.id(), apid);
    }
  }
}

Positions Slots::settle(Job& job, Apid slot, const Positions& lease, const AppRecord* ended,
                        bool is_lost) {
  std::map<protocol::TaskIndex, std::vector<protocol::RunNote>> notes;
  try {
    for (protocol::RunNote& note : deps_.store.notes_of_slot(job.id(), slot))
      notes[note.index].push_back(std::move(note));
  } catch (const std::exception& error) {
    log::warning("slot {} has lost its notes: {}", slot, error.what());
    is_lost = true;
  }
  const WallTime now = deps_.loop.wall_now();
  Positions busy;
  for (const unsigned position : lease) {
    const std::vector<protocol::RunNote>& own = notes[job.index(position)];
    const bool is_open = !own.empty() && !own.back().status;
    if (is_open && ended == nullptr && !is_lost && own.back().problem.empty() && busy.empty()) {
      busy = {position};
      deps_.jobs.update(job, busy, [&](TaskRecord& task) { task.started = own.front().when; });
      continue;
    }
    // The disk may have lost its notes too.
    const bool may_have_run = is_lost && (own.empty() || is_open);
    const RunOutcome outcome = may_have_run ? lost_run(now) : outcome_in_slot(ended, own, now);
    if (outcome.state != TaskState::waiting && !own.empty()) {
      note_run(job, outcome.when - own.front().when);
    } else if (!own.empty()) {
      // A task that runs by itself finds out what is short, and says so.
      sweeps_[job.id()].pace.reset();
    }
    // An order to end the lease is too late for it, but still forbids a retry.
    const bool is_over = !own.empty() && own.back().status && !own.back().was_cut_short &&
                         (outcome.state == TaskState::completed || job.options().retries == 0);
    deps_.jobs.update(job, {position}, [&](TaskRecord& task) {
      if (!own.empty()) task.started = own.front().when;
      if (is_over) task.pending_order = PendingOrder::undecided;
      end_run(task, outcome, job.options());
    });
  }
  return busy;
}

void Slots::take_result(const AppRecord& slot) {
  const Apid id = slot.task.value().job;
  const Apid apid = slot.posting.apid;
  const auto sweep = sweeps_.find(id);
  if (sweep == sweeps_.end() || !sweep->second.slots.contains(apid)) return;
  const Slot gone = std::move(sweep->second.slots.extract(apid).mapped());
  if (!gone.has_leased) sweep->second.pace.reset();
  Job* job = deps_.jobs.find(id);
  if (job != nullptr && !gone.lease.empty()) settle(*job, apid, gone.lease, &slot, false);
  if (job == nullptr || (job->has_ended() && of(*job).empty())) sweeps_.erase(id);
  if (!slot.awaits_runner()) deps_.store.close_slot(id, apid);
  deps_.prerequisites.look_again(id);
}

bool Slots::must_make_way(const Job& job, const Application& slot) const {
  const auto is_owed = [&](Apid apid) {
    const Application* other = deps_.apps.find(apid);
    return other != nullptr && !other->suspended() &&
           !(other->record.task && other->record.task->job == job.id());
  };
  const std::size_t launched = of(job).size() - (posted(job) ? 1 : 0);
  return slot.in_slices(deps_.loop.now()) > kLifeOfSlot ||
         (job.most_at_once() > 0 && launched > job.most_at_once()) ||
         std::ranges::any_of(deps_.scheduler.posted(), is_owed);
}

// Fewer toward the end, so that the slots finish together.
Positions Slots::choose(const Job& job, Apid slot) const {
  const Sweep& sweep = sweeps_.at(job.id());
  const auto most = std::min<std::size_t>(
      {kLargestLease, static_cast<std::size_t>(kUsualLease / sweep.pace.value_or(kShortTask)),
       job.count(TaskState::waiting) / (2 * sweep.slots.size())});
  const PositionSet ready = deps_.prerequisites.ready_tasks(job);
  Positions chosen;
  for (auto at = elements_begin(ready);
       at != elements_end(ready) && chosen.size() < std::max<std::size_t>(most, 1); ++at) {
    // Each run of a task has a higher apid than the last.
    if (job.task(*at).apid >= slot) break;
    if (!deps_.has_application(job, *at)) chosen.push_back(*at);
  }
  return chosen;
}

// The job's time limit is for each task.
void Slots::restart_clock(Application& slot, const Job& job, Duration from) {
  const std::optional<Duration>& each = job.record().application.posting.request.time;
  gang::Posting& posting = slot.record.posting;
  slot.record.task_began = from;
  if (!each && !posting.request.time) return;
  posting.request.time = each ? std::optional(from + *each) : std::nullopt;
  deps_.scheduler.limit_time(slot.apid(), posting.request.time, posting.time_source);
  deps_.apps.save(slot);
}

void Slots::handle(const ClientPtr& client, const protocol::Lease& request) {
  Application& app = deps_.apps.living(request.slot);
  const AppRecord& record = app.record;
  if (!record.is_slot || record.team.roots.empty() ||
      !deps_.kernel.child_of(record.team.roots.front(), client->peer().pid, app.uid())) {
    throw Rejection(protocol::Cause::denied, "this process is not the worker of a slot");
  }
  Job* job = deps_.jobs.find(record.task.value().job);
  if (job == nullptr || !is_sliced(app.state()) || app.state() == State::terminating)
    throw Error("slot {} is ending", app.apid());
  Slot& slot = sweeps_.at(job->id()).slots.at(app.apid());
  if (!slot.lease.empty()) slot.lease = settle(*job, app.apid(), slot.lease, nullptr, false);

  const Duration in_slices = app.in_slices(deps_.loop.now());
  protocol::Leased reply;
  if (!slot.lease.empty()) {
    if (!std::exchange(slot.is_busy, true))
      restart_clock(app, *job, std::min(in_slices, record.task_began + protocol::kLongestLease));
    if (job->task(slot.lease.front()).pending_order != PendingOrder::undecided)
      deps_.lifecycle.feed(app.apid(), Event::told_to_end, {.reason = "it was told to end"});
  } else if (!request.is_busy &&
             (!std::exchange(slot.has_leased, true) || (suit(*job) && !must_make_way(*job, app)))) {
    slot.lease = choose(*job, app.apid());
    slot.is_busy = false;
    restart_clock(app, *job, in_slices);
    for (const unsigned position : slot.lease)
      reply.tasks.push_back(
          {job->index(position), job->task_id(position), job->task(position).runs});
    deps_.jobs.update(*job, slot.lease, [&](TaskRecord& task) {
      begin_run(task, app.apid(), deps_.loop.wall_now());
      task.leased = true;
    });
  }
  if (!slot.lease.empty()) app.record.task->index = job->index(slot.lease.front());
  deps_.store.sync(job->id(), [this, client, id = job->id(), reply](const std::string& problem) {
    if (problem.empty()) return client->reply(reply);
    if (const Job* same = deps_.jobs.find(id))
      deps_.prerequisites.back_off(*same, "it will be tried again, as " + problem);
    client->reply(protocol::Failure{protocol::Cause::busy, problem});
  });
}

}  // namespace psched::daemon

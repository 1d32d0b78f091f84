#include "psched/daemon/jobs/task_runs.h"

#include <fmt/ranges.h>

#include <fmt/format.h>

#include <algorithm>
#include <csignal>

#include "config/spelling.h"
#include "config/text.h"
#include "psched/daemon/runtime/log.h"

namespace psched::daemon {
namespace {

unsigned position_of(const Job& job, const AppRecord& run) {
  return job.position_of(run.in_job().value().index.value_or(0)).value();
}

}  // namespace

TaskRuns::TaskRuns(Dependencies dependencies) : deps_(dependencies) {
  deps_.lifecycle.set_task_owner(*this);
  deps_.jobs.observe(
      [this](const Job& job, const Positions& /*changed*/) { withdraw_needless(job); });
}

void TaskRuns::restore() {
  std::map<Apid, std::vector<const AppRecord*>> adopted;
  for (const auto& [apid, app] : deps_.apps.all()) {
    if (app.record.is_slot) {
      deps_.slots.add(app.record);
    } else if (const auto task = app.record.in_job()) {
      adopted[task->job].push_back(&app.record);
    }
  }
  std::vector<Job*> loaded;
  for (Job& stored : deps_.store.load()) loaded.push_back(&deps_.jobs.add(std::move(stored)));
  for (Job* each : loaded) {
    Job& job = *each;
    deps_.storage.count_used(std::max(job.last_id(), job.last_apid()));
    // The record beside an image may be older than the job that was made of it.
    if (Application* own = deps_.apps.find(job.id()); own != nullptr && !own->record.in_job()) {
      own->record.task = {job.id()};
      adopted[job.id()].push_back(&own->record);
    }
    if (job.has_ended()) continue;
    try {
      std::map<Apid, unsigned> runs;
      for (const AppRecord* run : adopted[job.id()])
        runs[run->posting.apid] = position_of(job, *run);
      restore_runs(job, runs);
      deps_.slots.restore(job);
      deps_.prerequisites.admit(job);
    } catch (const std::exception& error) {
      // There is no telling which tasks have run, or whether they may.
      const std::string why = fmt::format("the stored jobs are damaged: {}", error.what());
      log::warning("job {} is cancelled, since {}", job.id(), why);
      deps_.jobs.update(job, job.positions({}), [&](TaskRecord& task) {
        task.state = TaskState::waiting;
        cancel(task, why, deps_.loop.wall_now());
      });
    }
  }
  end_stale_images(adopted);
  last_inherited_apid_ = deps_.storage.last_apid();
}

void TaskRuns::end_stale_images(const std::map<Apid, std::vector<const AppRecord*>>& adopted) {
  for (const auto& [id, runs] : adopted) {
    const Job* job = deps_.jobs.find(id);
    for (const AppRecord* run : runs) {
      if (job == nullptr || !run->is_stored()) continue;
      const TaskRecord& task = job->task(position_of(*job, *run));
      if (task.state != TaskState::running || task.apid != run->posting.apid)
        deps_.lifecycle.feed(run->posting.apid, Event::over);
    }
  }
}

void TaskRuns::restore_runs(Job& job, const std::map<Apid, unsigned>& adopted) {
  if (job.is_listed() && !adopted.empty() && job.task(0).state == TaskState::waiting) {
    applications_[job.id()][0] = job.id();
    const AppRecord& run = deps_.apps.find(job.id())->record;
    if (run.places.empty() && !run.is_stored()) return;
  }
  std::map<Apid, unsigned> runs = adopted;
  // Its one run began with it, whether or not that left a note.
  if (job.began_attached()) runs.emplace(job.id(), 0);
  std::map<Apid, std::vector<protocol::RunNote>> notes;
  for (protocol::RunNote& note : deps_.store.notes(job.id(), std::nullopt)) {
    const auto position = job.position_of(note.index);
    deps_.storage.count_used(note.apid);
    if (!position || has_ended(job.task(*position).state) || note.apid < job.task(*position).apid)
      continue;
    runs[note.apid] = *position;
    notes[note.apid].push_back(std::move(note));
  }
  for (unsigned position = 0; position < job.size(); ++position) {
    const TaskRecord& task = job.task(position);
    if (task.state == TaskState::running && !task.leased) runs[task.apid] = position;
  }

  const WallTime now = deps_.loop.wall_now();
  for (const auto& [run, position] : runs) {
    const Apid apid = run;
    deps_.storage.count_used(apid);
    if (apid > job.task(position).apid) {
      const WallTime started = notes[apid].empty() ? now : notes[apid].front().when;
      deps_.jobs.update(job, {position}, [&](TaskRecord& task) { begin_run(task, apid, started); });
    }
    const TaskRecord& task = job.task(position);
    if (task.state != TaskState::running || task.apid != apid) continue;
    if (adopted.contains(apid)) {
      applications_[job.id()][position] = apid;
      // It went on after its last image, to the end.
      if (deps_.apps.find(apid)->record.is_stored() && ran_to_end(notes[apid]))
        deps_.lifecycle.feed(apid, Event::over);
      // The last daemon may have died before it could pass the order on.
      if (task.pending_order != PendingOrder::undecided)
        deps_.lifecycle.feed(apid, Event::told_to_end, {.reason = "it was told to end"});
    } else {
      settle(job, position, outcome_of(nullptr, notes[apid], now));
    }
  }
}

const std::map<unsigned, Apid>& TaskRuns::applications_of(const Job& job) const {
  static const std::map<unsigned, Apid> kNone;
  const auto found = applications_.find(job.id());
  return found == applications_.end() ? kNone : found->second;
}

void TaskRuns::withdraw_needless(const Job& job) {
  if (!job.options().held && job.count(TaskState::cancelled) == 0 && job.unheld() == job.waiting())
    return;
  // An application may be gone as soon as it is told.
  for (const auto& [position, apid] : std::map(applications_of(job))) {
    const TaskRecord& task = job.task(position);
    const bool is_held = task.state == TaskState::waiting && (task.held || job.options().held);
    if (task.state != TaskState::cancelled && !is_held) continue;
    // An aprun that waits has to be told.
    deps_.lifecycle.feed(apid, job.is_listed() ? Event::fatal_signal : Event::over,
                         {.signal = SIGTERM});
  }
}

void TaskRuns::withdraw_posted(const Job& job) {
  for (const auto& [position, apid] : std::map(applications_of(job))) {
    if (job.task(position).state == TaskState::waiting) deps_.lifecycle.feed(apid, Event::over);
  }
}

std::optional<unsigned> TaskRuns::next_task(const Job& job) const {
  const PositionSet ready = deps_.prerequisites.ready_tasks(job);
  return ready.empty() ? std::nullopt : std::optional(boost::icl::first(ready));
}

void TaskRuns::post_more() {
  while (const std::optional<Apid> id = deps_.prerequisites.take_ready()) {
    Job& job = *deps_.jobs.find(*id);
    try {
      post_next_task(job);
    } catch (const std::exception& error) {
      deps_.prerequisites.pause(job, error.what());
    }
  }
}

void TaskRuns::post_next_task(Job& job) {
  const unsigned position = next_task(job).value();
  if (applications_of(job).contains(position) || deps_.slots.posted(job)) return;
  AppRecord record = job.record().application;
  const bool is_slot = record.is_slot = deps_.slots.suit(job);
  record.most_at_once = job.most_at_once();
  const Apid own = job.task_id(position);
  // An earlier daemon may have used it for an attempt, and died before it could store that.
  const bool own_is_free = !is_slot && job.task(position).apid == Apid{} &&
                           deps_.apps.find(own) == nullptr && own > last_inherited_apid_;
  const Apid apid = record.posting.apid = own_is_free ? own : deps_.storage.next_apid();
  record.task = {job.id(), job.is_array() ? std::optional(job.index(position)) : std::nullopt};
  record.boot = deps_.kernel.boot_id();
  record.posting.posted = deps_.loop.now();
  record.posted = deps_.loop.wall_now();
  const Application& app = deps_.lifecycle.post(std::move(record));
  deps_.storage.count_used(apid);
  is_slot ? deps_.slots.add(app.record) : void(applications_[job.id()][position] = apid);
}

Job* TaskRuns::job_of(const AppRecord& run) {
  const std::optional<gang::TaskOf> task = run.in_job();
  return task ? deps_.jobs.find(task->job) : nullptr;
}

void TaskRuns::store_attached(const Job& job) {
  deps_.store.create(job.record(), "", [this, id = job.id()](const std::string& problem) {
    if (!problem.empty()) unstored_.insert(id);
  });
}

void TaskRuns::list(const AppRecord& record, const protocol::Listing& listing, const Task& post) {
  const Apid apid = record.posting.apid;
  JobRecord listed{.id = apid,
                   .application = record,
                   .options = {.name = printable(listing.options.name),
                               .queue = printable(listing.options.queue)},
                   .details = listing.details,
                   .owner = {record.posting.uid, {record.gid}},
                   .cpus = static_cast<unsigned>(deps_.allocations.amounts_of(
                       record.posting.request, record.constraints)[gang::Resource::cpus]),
                   .size = size_of(record)};
  for (const auto& [key, value] : listed.details) listed.size += key.size() + value.size();
  Job job(std::move(listed));
  deps_.jobs.make_room_for(job);
  post();
  store_attached(deps_.jobs.add(std::move(job)));
  applications_[apid][0] = apid;
  deps_.prerequisites.admit(*deps_.jobs.find(apid));
}

void TaskRuns::note_placed(const AppRecord& run) {
  Job* job = job_of(run);
  if (job == nullptr || job->task(0).state != TaskState::waiting) return;
  deps_.jobs.update(*job, {0}, [&](TaskRecord& task) {
    begin_run(task, run.posting.apid, deps_.loop.wall_now());
  });
}

void TaskRuns::add_step(const AppRecord& run, protocol::StepStatus step) {
  if (Job* job = job_of(run)) deps_.jobs.note_step(*job, position_of(*job, run), std::move(step));
}

void TaskRuns::edit_step(const AppRecord& run, unsigned number,
                         const std::function<void(protocol::StepStatus&)>& edit) {
  const Job* job = job_of(run);
  if (job == nullptr || !job->steps(position_of(*job, run)).contains(number)) return;
  protocol::StepStatus step = job->steps(position_of(*job, run)).at(number);
  edit(step);
  add_step(run, std::move(step));
}

void TaskRuns::detach(AppRecord& record) {
  const Apid apid = record.posting.apid;
  if (record.task && record.task->job != apid) return;
  if (deps_.jobs.find(apid) == nullptr) {
    const std::string& directory = record.checkpoint.image.value().directory;
    Job job(
        {.id = apid,
         .application = record,
         .options = {.name = record.programs.at(0)},
         .details = {{"directory", directory}, {"output", protocol::output_after_restart(apid)}},
         .owner = {record.posting.uid, {record.gid}},
         .cpus = static_cast<unsigned>(gang::cpus_of(record.first_places).size()),
         .size = size_of(record) + directory.size()});
    deps_.jobs.make_room_for(job);
    deps_.jobs.add(std::move(job));
    unstored_.insert(apid);
  }
  Job& job = *deps_.jobs.find(apid);
  if (unstored_.erase(apid) > 0) store_attached(job);
  if (job.task(0).state == TaskState::waiting)
    deps_.jobs.update(job, {0}, [&](TaskRecord& task) { begin_run(task, apid, record.posted); });
  record.task = {apid};
  applications_[apid][0] = apid;
}

kernel::ProcessId TaskRuns::start_runner(const AppRecord& run) {
  Job& job = *deps_.jobs.find(run.task.value().job);
  const unsigned position = position_of(job, run);
  const Apid apid = run.posting.apid;
  if (run.is_slot) {
    deps_.prerequisites.look_again(job.id());
  } else {
    deps_.jobs.update(job, {position},
                      [&](TaskRecord& task) { begin_run(task, apid, deps_.loop.wall_now()); });
  }
  return deps_.store.start_runner(
      {.owner = job.record().owner,
       .apid = apid,
       .task = {.job = job.id(),
                .task = job.task_id(position),
                .index = run.task->index,
                .name = job.options().name,
                .user = run.posting.user,
                .earlier_runs = std::max(job.task(position).runs, 1U) - 1,
                .is_last = position + 1 == job.size()},
       .has_device_rules = run.origin.has_device_rules(),
       .is_slot = run.is_slot});
}

bool TaskRuns::take_result(const AppRecord& run, const protocol::Use& reported) {
  if (run.is_slot) {
    deps_.slots.take_result(run);
    return true;
  }
  const Apid apid = run.posting.apid;
  const auto listed = applications_.find(run.in_job().value().job);
  if (listed == applications_.end()) return true;
  Job* job = deps_.jobs.find(listed->first);
  const bool ours =
      std::erase_if(listed->second, [&](const auto& entry) { return entry.second == apid; }) > 0;
  if (listed->second.empty()) applications_.erase(listed);
  if (!ours || job == nullptr) return true;
  deps_.prerequisites.look_again(job->id());

  const unsigned position = position_of(*job, run);
  // Its aprun was withdrawn or killed, which is how its owner cancels such a job.
  if (run.listed && !run.task && !is_reported(run) &&
      job->task(0).pending_order == PendingOrder::undecided) {
    deps_.jobs.update(*job, {0}, [&](TaskRecord& task) {
      cancel(task, run.account.value().ending, deps_.loop.wall_now());
    });
  }
  if (job->task(position).state != TaskState::running) {
    if (!run.termination_reason.empty()) deps_.prerequisites.pause(*job, run.termination_reason);
    return true;
  }
  std::vector<protocol::RunNote> notes;
  try {
    if (run.task && !is_reported(run)) notes = deps_.store.notes(job->id(), apid);
  } catch (const std::exception& error) {
    notes.push_back({apid, 0, deps_.loop.wall_now(), 1, error.what()});
  }
  RunOutcome outcome = outcome_of(&run, notes, deps_.loop.wall_now());
  // The monitor misses what ends between two of its looks.
  outcome.use = {std::max(outcome.use.cpu_time, reported.cpu_time), reported.system_time,
                 std::max(outcome.use.peak_memory, reported.peak_memory)};
  const bool waits_on = outcome.state == TaskState::waiting &&
                        job->task(position).pending_order == PendingOrder::undecided;
  const bool postponed = waits_on && !outcome.ending.empty() && !job->began_attached();
  if (postponed) {
    deps_.prerequisites.back_off(*job, "it will be tried again, as " + outcome.ending);
  } else if (waits_on) {
    deps_.prerequisites.pause(*job, "its last task did not start, and will be tried again");
  }
  if (const auto& started = job->task(position).started; started && is_reported(run))
    deps_.slots.note_run(*job, outcome.when - *started);
  settle(*job, position, outcome);
  return !postponed;
}

void TaskRuns::settle(Job& job, unsigned position, RunOutcome outcome) {
  if (outcome.state == TaskState::waiting && job.began_attached()) outcome = lost_run(outcome.when);
  deps_.jobs.update(job, {position},
                    [&](TaskRecord& task) { end_run(task, outcome, job.options()); });
}

Prerequisites::Wait TaskRuns::wait_of(const Job& job) const {
  using protocol::JobWait;
  if (auto wait = deps_.prerequisites.wait_of(job)) return std::move(*wait);
  std::optional<Apid> next = deps_.slots.posted(job);
  const std::map<unsigned, Apid>& own = applications_of(job);
  if (const auto found = own.find(next_task(job).value()); found != own.end()) next = found->second;
  if (!next || !is_posted(deps_.apps.find(*next)->state()))
    return {JobWait::turn, "its next task is being posted"};
  const gang::Wait wait = deps_.scheduler.explain_wait(*next);
  return {wait.lacks == gang::Resource::tasks  ? JobWait::throttle
          : wait.lacks == gang::Resource::load ? JobWait::turn
                                               : JobWait::room,
          wait.sentence()};
}

std::string TaskRuns::describe_halted(const Job& job) const {
  std::vector<const Application*> stored;
  std::vector<Apid> stopped;
  for (const auto& [position, apid] : applications_of(job)) {
    const Application* app = deps_.apps.find(apid);
    if (app->record.is_stored()) stored.push_back(app);
    if (is_sliced(app->state()) && deps_.scheduler.waits_for_memory(apid)) stopped.push_back(apid);
  }
  if (job.is_array()) {
    std::vector<std::string> counts;
    if (!stopped.empty()) counts.push_back(counted(stopped.size(), "task") + " stopped for memory");
    if (!stored.empty()) counts.push_back(counted(stored.size(), "task") + " checkpointed");
    return fmt::to_string(fmt::join(counts, "; "));
  }
  if (!stopped.empty()) return deps_.scheduler.reason(stopped[0]);
  if (stored.empty()) return "";
  return is_scheduled(stored[0]->state()) ? "checkpointed, and posted to restart"
                                          : describe_stored(stored[0]->record);
}

}  // namespace psched::daemon

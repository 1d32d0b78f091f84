#include "psched/daemon/queue/task_runs.h"

#include <algorithm>
#include <csignal>

#include "config/spelling.h"
#include "config/text.h"
#include "psched/daemon/runtime/log.h"

namespace psched::daemon {
namespace {

// In CPUs for each that the machine has. More than one, so that a CPU that falls free has work at
// once, and so that a short job need not wait for a long one.
constexpr double kLoadOfStream = 2;
constexpr double kLoadOfUser = 16;
// Of its CPUs, for a task that mostly waits, as a workflow's driver does for its jobs.
constexpr double kLeastLoad = 1.0 / 8;

unsigned position_of(const Job& job, const AppRecord& run) {
  return job.position_of(run.in_job().value().index.value_or(0)).value();
}

}  // namespace

TaskRuns::TaskRuns(Dependencies dependencies) : use_(dependencies) {
  use_.lifecycle.set_task_owner(*this);
  use_.jobs.observe([this](const Job& job) { withdraw_needless(job); });
}

void TaskRuns::restore() {
  std::map<Apid, std::vector<const AppRecord*>> adopted;
  for (const auto& [apid, app] : use_.apps.all()) {
    if (const auto task = app.record.in_job()) adopted[task->job].push_back(&app.record);
  }
  for (Job& stored : use_.store.load()) {
    Job& job = use_.jobs.add(std::move(stored));
    use_.storage.count_used(job.last_id());
    for (unsigned position = 0; position < job.size(); ++position)
      use_.storage.count_used(job.task(position).apid);
    // The record beside an image may be older than the job that was made of it.
    if (Application* own = use_.apps.find(job.id()); own != nullptr && !own->record.in_job()) {
      own->record.task = {job.id()};
      adopted[job.id()].push_back(&own->record);
    }
    if (job.has_ended()) continue;
    try {
      std::map<Apid, unsigned> runs;
      for (const AppRecord* run : adopted[job.id()])
        runs[run->posting.apid] = position_of(job, *run);
      restore_runs(job, runs);
      use_.gates.admit(job);
    } catch (const std::exception& error) {
      // There is no telling which tasks have run, or whether they may.
      const std::string why = fmt::format("the stored jobs are damaged: {}", error.what());
      log::warning("job {} is cancelled, since {}", job.id(), why);
      use_.jobs.update(job, job.positions({}), [&](TaskRecord& task) {
        task.state = TaskState::waiting;
        cancel(task, why, use_.loop.wall_now());
      });
    }
  }
  end_stale_images(adopted);
  last_inherited_apid_ = use_.storage.last_apid();
}

void TaskRuns::end_stale_images(const std::map<Apid, std::vector<const AppRecord*>>& adopted) {
  for (const auto& [id, runs] : adopted) {
    const Job* job = use_.jobs.find(id);
    for (const AppRecord* run : runs) {
      if (job == nullptr || !run->is_stored()) continue;
      const TaskRecord& task = job->task(position_of(*job, *run));
      if (task.state != TaskState::running || task.apid != run->posting.apid)
        use_.lifecycle.feed(run->posting.apid, Event::over);
    }
  }
}

void TaskRuns::restore_runs(Job& job, const std::map<Apid, unsigned>& adopted) {
  if (job.is_listed() && !adopted.empty() && job.task(0).state == TaskState::waiting) {
    applications_[job.id()][0] = job.id();
    const AppRecord& run = use_.apps.find(job.id())->record;
    if (run.places.empty() && !run.is_stored()) return;
  }
  std::map<Apid, unsigned> runs = adopted;
  // Its one run began with it, whether or not that left a note.
  if (job.began_attached()) runs.emplace(job.id(), 0);
  std::map<Apid, std::vector<protocol::RunNote>> notes;
  for (protocol::RunNote& note : use_.store.notes(job.id(), std::nullopt)) {
    const auto position = job.position_of(note.index);
    if (!position || note.apid < job.task(*position).apid) continue;
    runs[note.apid] = *position;
    notes[note.apid].push_back(std::move(note));
  }
  for (unsigned position = 0; position < job.size(); ++position) {
    if (job.task(position).state == TaskState::running) runs[job.task(position).apid] = position;
  }

  const WallTime now = use_.loop.wall_now();
  for (const auto& [run, position] : runs) {
    const Apid apid = run;
    use_.storage.count_used(apid);
    if (apid > job.task(position).apid) {
      const WallTime started = notes[apid].empty() ? now : notes[apid].front().when;
      use_.jobs.update(job, {position}, [&](TaskRecord& task) { begin_run(task, apid, started); });
    }
    const TaskRecord& task = job.task(position);
    if (task.state != TaskState::running || task.apid != apid) continue;
    if (adopted.contains(apid)) {
      applications_[job.id()][position] = apid;
      // It went on after its last image, to the end.
      if (use_.apps.find(apid)->record.is_stored() && ran_to_end(notes[apid]))
        use_.lifecycle.feed(apid, Event::over);
      // The last daemon may have died before it could pass the order on.
      if (task.fate != Fate::undecided)
        use_.lifecycle.feed(apid, Event::told_to_end, {.reason = "it was told to end"});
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
  if (!job.options().held && job.count(TaskState::cancelled) == 0) return;
  for (const auto& [position, apid] : applications_of(job)) {
    const TaskState state = job.task(position).state;
    if (state != TaskState::cancelled && !(state == TaskState::waiting && job.options().held))
      continue;
    // An aprun that waits has to be told.
    use_.lifecycle.feed(apid, job.is_listed() ? Event::fatal_signal : Event::over,
                        {.signal = SIGTERM});
  }
}

TaskRuns::Loads TaskRuns::measure_loads() const {
  Loads loads;
  for (const auto& [id, applications] : applications_) {
    const Job* job = use_.jobs.find(id);
    if (job == nullptr) continue;
    const double width = job->record().cpus;
    for (const auto& [position, apid] : applications) {
      const Application& app = *use_.apps.find(apid);
      if (app.state() == State::stored) continue;
      const Usage::Measured& measured = use_.usage.of(apid);
      const bool idle = measured.asleep || app.suspended();
      const double load =
          std::clamp(idle ? 0 : measured.load.value_or(width), width * kLeastLoad, width);
      loads.streams[Gates::stream_of(*job)] += load;
      loads.users[job->uid()] += load;
    }
  }
  return loads;
}

bool TaskRuns::has_room(const Gates::Stream& stream, Loads& loads) const {
  const auto cpus = static_cast<double>(use_.setup.hardware.cpus.size());
  return loads.streams[stream] < kLoadOfStream * cpus &&
         loads.users[stream.first] < kLoadOfUser * cpus;
}

bool TaskRuns::is_throttled(const Job& job) const {
  return job.most_at_once() > 0 && applications_of(job).size() >= job.most_at_once();
}

void TaskRuns::post_more() {
  use_.gates.review();
  if (use_.gates.open().empty()) return;
  Loads loads = measure_loads();
  for (const auto& [stream, ids] : use_.gates.open()) {
    for (auto id = ids.begin(); id != ids.end() && has_room(stream, loads); ++id)
      post_tasks(*use_.jobs.find(*id), loads);
  }
}

void TaskRuns::post_tasks(Job& job, Loads& loads) try {
  const Gates::Stream stream = Gates::stream_of(job);
  for (auto position = job.next_waiting(0);
       position && has_room(stream, loads) && !is_throttled(job);
       position = job.next_waiting(*position + 1)) {
    if (applications_of(job).contains(*position)) continue;
    post(job, *position);
    loads.streams[stream] += job.record().cpus;
    loads.users[job.uid()] += job.record().cpus;
  }
} catch (const std::exception& error) {
  use_.gates.pause(job, error.what());
}

void TaskRuns::post(const Job& job, unsigned position) {
  AppRecord record = job.record().application;
  use_.link.check_may_post(record);
  const Apid own = job.task_id(position);
  // An earlier daemon may have used it for an attempt, and died before it could store that.
  const bool own_is_free = job.task(position).apid == Apid{} && use_.apps.find(own) == nullptr &&
                           own > last_inherited_apid_;
  const Apid apid = record.posting.apid = own_is_free ? own : use_.storage.next_apid();
  record.task = {job.id(), job.is_array() ? std::optional(job.index(position)) : std::nullopt};
  record.boot = use_.kernel.boot_id();
  record.posting.posted = use_.loop.now();
  record.posted = use_.loop.wall_now();
  use_.lifecycle.post(std::move(record));
  use_.storage.count_used(apid);
  applications_[job.id()][position] = apid;
}

Job* TaskRuns::job_of(const AppRecord& run) {
  const std::optional<gang::TaskOf> task = run.in_job();
  return task ? use_.jobs.find(task->job) : nullptr;
}

void TaskRuns::store_attached(const Job& job) {
  use_.store.create(job.record(), "", [this, id = job.id()](const std::string& problem) {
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
                   .cpus = static_cast<unsigned>(
                       use_.batch_jobs.demand_of(record.posting.request, record.terms).cpus),
                   .size = size_of(record)};
  for (const auto& [key, value] : listed.details) listed.size += key.size() + value.size();
  Job job(std::move(listed));
  use_.jobs.make_room_for(job);
  post();
  store_attached(use_.jobs.add(std::move(job)));
  applications_[apid][0] = apid;
  use_.gates.admit(*use_.jobs.find(apid));
}

void TaskRuns::note_placed(const AppRecord& run) {
  Job* job = job_of(run);
  if (job == nullptr || job->task(0).state != TaskState::waiting) return;
  use_.jobs.update(*job, {0}, [&](TaskRecord& task) {
    begin_run(task, run.posting.apid, use_.loop.wall_now());
  });
}

void TaskRuns::add_step(const AppRecord& run, protocol::StepStatus step) {
  if (Job* job = job_of(run)) use_.jobs.note_step(*job, position_of(*job, run), std::move(step));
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
  if (use_.jobs.find(apid) == nullptr) {
    const std::string& directory = record.checkpoint.image.value().directory;
    Job job(
        {.id = apid,
         .application = record,
         .options = {.name = record.programs.at(0)},
         .details = {{"directory", directory}, {"output", protocol::output_after_restart(apid)}},
         .owner = {record.posting.uid, {record.gid}},
         .cpus = static_cast<unsigned>(gang::cpus_of(record.first_places).size()),
         .size = size_of(record) + directory.size()});
    use_.jobs.make_room_for(job);
    use_.jobs.add(std::move(job));
    unstored_.insert(apid);
  }
  Job& job = *use_.jobs.find(apid);
  if (unstored_.erase(apid) > 0) store_attached(job);
  if (job.task(0).state == TaskState::waiting)
    use_.jobs.update(job, {0}, [&](TaskRecord& task) { begin_run(task, apid, record.posted); });
  record.task = {apid};
  applications_[apid][0] = apid;
}

kernel::ProcessId TaskRuns::start_runner(const AppRecord& run) {
  Job& job = *use_.jobs.find(run.task.value().job);
  const unsigned position = position_of(job, run);
  const Apid apid = run.posting.apid;
  use_.jobs.update(job, {position},
                   [&](TaskRecord& task) { begin_run(task, apid, use_.loop.wall_now()); });
  return use_.store.start_runner({.owner = job.record().owner,
                                  .apid = apid,
                                  .task = {.job = job.id(),
                                           .task = job.task_id(position),
                                           .index = run.task->index,
                                           .name = job.options().name,
                                           .user = run.posting.user,
                                           .earlier_runs = job.task(position).runs - 1,
                                           .is_last = position + 1 == job.size()},
                                  .has_device_rules = run.origin.has_device_rules()});
}

bool TaskRuns::take_result(const AppRecord& run, const protocol::Use& reported) {
  const Apid apid = run.posting.apid;
  const auto listed = applications_.find(run.in_job().value().job);
  if (listed == applications_.end()) return true;
  Job* job = use_.jobs.find(listed->first);
  const bool ours =
      std::erase_if(listed->second, [&](const auto& entry) { return entry.second == apid; }) > 0;
  if (listed->second.empty()) applications_.erase(listed);
  if (!ours || job == nullptr) return true;

  const unsigned position = position_of(*job, run);
  // Its aprun was withdrawn or killed, which is how its owner cancels such a job.
  if (run.listed && !run.task && !is_reported(run) && job->task(0).fate == Fate::undecided) {
    use_.jobs.update(*job, {0}, [&](TaskRecord& task) {
      cancel(task, run.account.value().ending, use_.loop.wall_now());
    });
  }
  if (job->task(position).state != TaskState::running) {
    if (!run.termination_reason.empty()) use_.gates.pause(*job, run.termination_reason);
    return true;
  }
  std::vector<protocol::RunNote> notes;
  try {
    if (run.task && !is_reported(run)) notes = use_.store.notes(job->id(), apid);
  } catch (const std::exception& error) {
    notes.push_back({apid, 0, use_.loop.wall_now(), 1, error.what()});
  }
  RunOutcome outcome = outcome_of(&run, notes, use_.loop.wall_now());
  // The monitor misses what ends between two of its looks.
  outcome.use = {std::max(outcome.use.cpu_time, reported.cpu_time), reported.system_time,
                 std::max(outcome.use.peak_memory, reported.peak_memory)};
  const bool waits_on =
      outcome.state == TaskState::waiting && job->task(position).fate == Fate::undecided;
  const bool postponed = waits_on && !outcome.ending.empty() && !job->began_attached();
  if (postponed) {
    use_.gates.back_off(*job, "it will be tried again, as " + outcome.ending);
  } else if (waits_on) {
    use_.gates.pause(*job, "its last task did not start, and will be tried again");
  }
  settle(*job, position, outcome);
  return !postponed;
}

void TaskRuns::settle(Job& job, unsigned position, RunOutcome outcome) {
  if (outcome.state == TaskState::waiting && job.began_attached()) outcome = lost_run(outcome.when);
  use_.jobs.update(job, {position},
                   [&](TaskRecord& task) { end_run(task, outcome, job.options()); });
}

Gates::Wait TaskRuns::wait_of(const Job& job) const {
  using protocol::JobWait;
  if (auto wait = use_.gates.wait_of(job)) return std::move(*wait);
  for (const auto& [position, apid] : applications_of(job)) {
    if (is_posted(use_.apps.find(apid)->state()))
      return {JobWait::room, use_.scheduler.explain_wait(apid).second};
  }
  if (is_throttled(job)) {
    return {JobWait::throttle,
            fmt::format("it may run {} at once", counted(job.most_at_once(), "task"))};
  }
  return {JobWait::turn, "its owner's earlier tasks keep the machine busy"};
}

std::string TaskRuns::describe_checkpointed(const Job& job) const {
  std::vector<const Application*> stored;
  for (const auto& [position, apid] : applications_of(job)) {
    if (const Application* app = use_.apps.find(apid); app->record.is_stored())
      stored.push_back(app);
  }
  if (stored.empty()) return "";
  if (job.is_array()) return counted(stored.size(), "task") + " checkpointed";
  return is_scheduled(stored[0]->state()) ? "checkpointed, and posted to restart"
                                          : describe_stored(stored[0]->record);
}

}  // namespace psched::daemon

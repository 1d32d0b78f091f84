#include "aprun.h"

#include <utility>

namespace psched::daemon::simulation {

Aprun::Aprun(Host& host, UserId uid, protocol::Post post, Script script)
    : host_(host), pid_(host.kernel.spawn(uid)), post_(std::move(post)), script_(script) {
  begin();
}

Aprun::Aprun(Host& host, const FakeJobStore::Runner& runner, Script script)
    : host_(host),
      pid_(runner.pid),
      script_(script),
      task_({runner.order.task.job, runner.order.task.index.value_or(0)}),
      apid_(runner.order.apid) {
  post_.request = host.job_store.jobs.at(task_->job).record.application.posting.request;
  begin();
}

Aprun::Aprun(Host& host, Program& restored, const protocol::CheckpointOrder& order)
    : host_(host),
      pid_(restored.aprun),
      task_({host.applications().at(order.apid).record.task.value().job, order.restore->index}),
      program_(&restored),
      has_start_(true),
      apid_(order.apid) {
  host_.came_back_detached.insert(order.apid);
  begin();
  await_shepherd();
}

void Aprun::handle(const protocol::Placed& groups) {
  const auto offer = [this] {
    shepherd_ready_ = true;
    send(protocol::Join{program_->pid, protocol::ShepherdLinks{3, 4}});
  };
  if (shepherd_ready_) offer();
  if (program_ != nullptr) return;
  FakeKernel& kernel = host_.kernel;
  program_ = &host_.programs.emplace_back(host_.agenda, kernel, pid_, script_);
  program_->live_in(kernel.spawn(kernel.processes.at(pid_).uid, pid_));
  if (kernel.groups.contains(groups.unified_group))
    kernel.groups.at(groups.unified_group).members.push_back(program_->pid);
  program_->post([this, offer] { post(offer); });
  await_shepherd();
}

void Aprun::handle(const protocol::Start& start) {
  if (has_start_ || program_ == nullptr || !program_->is_alive()) return;
  if (task_ && !add_note(std::nullopt)) {
    host_.kernel.end(program_->pid);
    finishing_ = true;
    if (connection_) std::exchange(connection_, {})->hang_up();
    unanswered_.clear();
    return report({.status = 1, .shortage = ENOSPC});
  }
  has_start_ = true;
  if (!task_) program_->script.id = apid_.value();
  program_->post([this, pes = start.places.size()] {
    program_->started = true;
    host_.check_is_alone(*program_);
    if (task_) {
      const unsigned retries = host_.job_store.jobs.at(task_->job).record.options.retries;
      host_.referee.note_start(task_->job, script_.id, retries);
    }
    post([this] { send(started_.emplace(std::vector(post_.request.pes(), program_->pid))); });
    if (post_.request.least_pes > 0) tell_width(pes);
  });
}

void Aprun::handle(const protocol::Notice& notice) {
  if (notice.fatal && !has_start_) finish(1);
}

void Aprun::handle(const protocol::Cancelled& cancelled) {
  if (!has_start_ || is_stored()) finish(128 + cancelled.signal);
}

void Aprun::handle(const protocol::Adapt& adapt) {
  if (has_start_) tell_width(adapt.places.size());
}

void Aprun::tell_width(std::size_t pes) {
  const protocol::Adapted adapted{static_cast<unsigned>(pes)};
  program_->post([this, adapted] { post([this, adapted] { send(adapted_.emplace(adapted)); }); });
}

void Aprun::await_shepherd() {
  host_.agenda.when([this, shepherd = program_->pid] { return !host_.is_alive(shepherd); },
                    [this] { post([this] { follow_stop(); }); });
}

// The shepherd has ended, perhaps for a checkpoint. Only an attached aprun waits for the restart.
void Aprun::follow_stop() {
  if (finishing_) return;
  if (program_->is_alive()) return await_shepherd();
  if (is_stored() && task_) return exit(0);
  if (!is_stored() || !host_.is_alive(*program_->stopped_by))
    return finish(program_->status.value_or(128 + SIGKILL));
  host_.agenda.when(
      [this, holder = *program_->stopped_by] {
        return !host_.is_alive(holder) || program_->stopped_by != holder || program_->is_alive();
      },
      [this] { post([this] { follow_stop(); }); });
}

bool Aprun::is_stored() const {
  return program_ != nullptr && program_->stopped_by && !program_->is_alive() && !program_->status;
}

void Aprun::interrupt() {
  post([this] {
    if (finishing_) return;
    if (is_stored()) send(protocol::Signal{apid_.value(), SIGINT}, Asked::other);
    if (!has_start_ || is_stored()) return finish(128 + SIGINT);
    if (program_->is_alive()) host_.kernel.processes.at(program_->pid).signals.push_back(SIGINT);
    send(protocol::Wake{SIGINT});
  });
}

void Aprun::stop() {
  post([this] {
    if (finishing_) return;
    tell_stopped(true);
    host_.kernel.processes.at(pid_).stopped = true;
  });
}

void Aprun::resume() {
  if (!host_.is_alive(pid_) || !std::exchange(host_.kernel.processes.at(pid_).stopped, false))
    return;
  post([this] {
    if (!finishing_) tell_stopped(false);
  });
}

bool Aprun::add_note(std::optional<int> status) {
  return host_.job_store.add_note(task_->job,
                                  {apid_.value(), task_->index, host_.agenda.wall_now(), status});
}

void Aprun::finish(int status) {
  // Its status is then lost if the daemon dies before the disk can be written.
  if (task_ && has_start_ && !add_note(status)) host_.referee.excuse(task_->job);
  report({status});
}

void Aprun::exit(int status) {
  host_.agenda.trace("aprun {} exits with {}", pid_, status);
  status_ = status;
  host_.kernel.end(pid_);
}

void Aprun::check() const {
  require(!host_.is_alive(pid_), "aprun {} never exits", pid_);
  if (task_ || !apid_ || host_.referee.is_excused(*apid_)) return;
  // A crash in a stop or a restore may cost it its aprun. It then comes back as a job.
  if (post_.listing ? host_.came_back_detached.contains(*apid_)
                    : host_.job_store.jobs.contains(*apid_))
    return;
  require(status_ == script_.status, "application {} has ended with {}, for no reason", *apid_,
          status_.value_or(-1));
  require(host_.storage.has_account(*apid_), "application {} has no account", *apid_);
}

}  // namespace psched::daemon::simulation

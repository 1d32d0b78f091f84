#include "criu.h"

#include <utility>

#include "disks.h"

namespace psched::daemon::simulation {

using protocol::CheckpointStage;

class Criu::Handle final : public CriuRun {
 public:
  explicit Handle(Run& run) : run_(run) {}
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle() override { run_.closed = true; }
  void consent() override {
    if (run_.on_consent) std::exchange(run_.on_consent, {})();
  }

 private:
  Run& run_;
};

std::vector<AppRecord> Criu::load() {
  std::vector<AppRecord> all;
  all.reserve(records.size());
  for (const auto& [apid, record] : records) all.push_back(record);
  return all;
}

void Criu::commit(const AppRecord& record, Storage::Saved saved) {
  thread_.post([this, record, saved = std::move(saved)] {
    if (!full) records[record.posting.apid] = as_stored(record);
    daemon_.post([saved, refused = full] { saved(refused ? "the disk is full" : ""); });
  });
}

// At once, and again behind any commit that is under way.
void Criu::erase(Apid apid) {
  daemon_.crash_point();
  records.erase(apid);
  thread_.post([this, apid] { records.erase(apid); });
}

std::unique_ptr<CriuRun> Criu::start(protocol::CheckpointOrder order, kernel::Descriptor /*notes*/,
                                     CriuRun::OnNews on_news) {
  const pid_t pid = kernel_.spawn(order.uid);
  Run& run = runs_.emplace_back(Run{std::move(order), std::move(on_news), pid});
  work(run, [this, &run] { run.order.dump ? dump(run) : restore(run); });
  return std::make_unique<Handle>(run);
}

void Criu::tell(Run& run, protocol::CheckpointNews news) {
  agenda_.trace("psched_criu of {}: {}", run.order.apid, name_of(news.stage));
  if (run.closed) return;
  run.news.push_back(std::move(news));
  daemon_.notify([&run] {
    const protocol::CheckpointNews first = std::move(run.news.front());
    run.news.pop_front();
    if (!run.closed) CriuRun::OnNews{run.on_news}(first);
  });
}

void Criu::work(Run& run, Task then) {
  agenda_.after(agenda_.dice.up_to(300ms), [this, &run, then = std::move(then)] {
    run.closed || !is_alive(run.pid) || (flaky && agenda_.dice.one_in(3)) ? fail(run) : then();
  });
}

void Criu::fail(Run& run) {
  tell(run, {.stage = CheckpointStage::failed, .text = "CRIU has failed"});
  kernel_.end(run.pid);
}

void Criu::ask(Run& run, protocol::CheckpointNews news, Task granted, Task refused) {
  run.on_consent = std::move(granted);
  tell(run, std::move(news));
  agenda_.when([&run] { return run.closed; },
               [this, &run, refused = std::move(refused)] {
                 if (!std::exchange(run.on_consent, {})) return;
                 refused();
                 kernel_.end(run.pid);
               });
}

void Criu::dump(Run& run) {
  const Task read = [this, &run] {
    const auto program = std::ranges::find(programs_, run.order.dump->shepherd.pid, &Program::pid);
    if (program == programs_.end() || !program->is_alive()) return fail(run);
    images_[{run.order.apid, run.order.image}] = program->script;
    tell(run, {.stage = CheckpointStage::dumped});
    work(run, [this, &run, program] { finish_dump(run, *program); });
  };
  ask(
      run, {.stage = CheckpointStage::ready}, [=, this, &run] { work(run, read); }, [] {});
}

void Criu::finish_dump(Run& run, Program& program) {
  const protocol::DumpOrder& order = run.order.dump.value();
  protocol::CheckpointNews news{.stage = CheckpointStage::done, .bytes = kMiB, .memory = kMiB};
  if (order.stops) program.stopped_by = run.pid;
  held_[run.pid] = &program;
  if (order.holds) news.stays = {run.pid};
  const Condition released = [this, &run, &program] {
    return !run.order.dump->holds || !is_alive(run.pid) || !is_alive(program.aprun) ||
           !kernel_.processes.at(run.pid).signals.empty();
  };
  ask(
      run, news,
      [=, this, &run] { agenda_.when(released, [this, &run] { kernel_.end(run.pid); }); },
      [&run, &program] {
        if (program.stopped_by == run.pid) program.stopped_by.reset();
      });
}

void Criu::restore(Run& run) {
  const protocol::RestoreOrder& order = run.order.restore.value();
  const auto group = kernel_.groups.find(order.groups.back());
  if (group == kernel_.groups.end() || (order.holder && !is_alive(order.holder->pid)))
    return fail(run);
  const pid_t shepherd = kernel_.spawn(run.order.uid, run.pid);
  group->second.members.push_back(shepherd);
  ask(
      run,
      {.stage = CheckpointStage::done,
       .shepherd = {shepherd},
       .pids = std::vector(run.order.places.size(), shepherd),
       .stays = kernel::ProcessId{run.pid}},
      [this, &run, shepherd] { resume(run, shepherd); },
      [this, shepherd] { kernel_.end(shepherd); });
}

void Criu::resume(Run& run, pid_t shepherd) {
  const Script& image = images_.at({run.order.apid, run.order.image});
  const auto& holder = run.order.restore->holder;
  Program& program =
      holder ? *held_.at(holder->pid) : programs_.emplace_back(agenda_, kernel_, run.pid, image);
  program.script = image;
  program.started = true;
  program.live_in(shepherd);
  if (holder) program.stopped_by = holder->pid;
  on_restored(program);
  holder ? kernel_.end(run.pid) : on_stand_in(program, run.order);
}

}  // namespace psched::daemon::simulation

#include "psched/daemon/checkpoint/restarts.h"

#include "config/text.h"
#include "psched/daemon/checkpoint/stored_record.h"
#include "psched/daemon/runtime/log.h"

namespace psched::daemon {

Restarts::Restarts(Dependencies dependencies) : deps_(dependencies) {
  deps_.lifecycle.set_restorer(*this);
  deps_.apps.on_removal([this](Apid apid) {
    runs_.erase(apid);
    if (observers_.contains(apid))
      report_result(apid, false, fmt::format("application {} ended before its restart", apid));
  });
}

void Restarts::request(Application& app, Observer observer) {
  observers_[app.apid()].push_back(std::move(observer));
  app.record.checkpoint.stored = RestartWhen::at_once;
  app.record.checkpoint.failure.clear();
  if (app.state() == State::stored) post(app);
  if (!is_posted(app.state()) || !app.suspended()) return;
  report_result(app.apid(), true,
                fmt::format("application {} is posted again, but is {}", app.apid(),
                            describe(app.record.suspension)));
}

void Restarts::take_stored(Application& app) {
  const CheckpointRecord& checkpoint = app.record.checkpoint;
  runs_.erase(app.apid());
  if (checkpoint.stored == RestartWhen::at_once) return post(app);
  if (checkpoint.failure.empty()) return;
  const std::string text = fmt::format("application {} is not restarted, and keeps its image: {}",
                                       app.apid(), printable(checkpoint.failure));
  app.tell(protocol::Notice{.text = text, .urgent = true});
  report_result(app.apid(), false, text);
}

// What it will take is known now, so it waits for that much, unless it then could never be placed.
void Restarts::charge_memory(AppRecord& record) const {
  gang::Posting charged = record.posting;
  const Bytes each = record.checkpoint.image.value().memory / charged.request.pes();
  const bool as_given = charged.memory_as_given.empty();
  for (gang::Part& part : charged.request.parts) {
    if (as_given) charged.memory_as_given.push_back(part.memory_per_pe);
    part.memory_per_pe = std::max(part.memory_per_pe, each);
  }
  if (!(as_given && record.posting.request.declares_memory()) &&
      deps_.scheduler.assess(charged).fit != gang::Fit::never) {
    record.posting = std::move(charged);
  }
}

void Restarts::post(Application& app) {
  AppRecord& record = app.record;
  const Apid apid = app.apid();
  if (!record.aprun) record.suspension.terminal = false;
  if (record.posting.reservation && !deps_.reservations.contains(*record.posting.reservation))
    record.posting.reservation.reset();
  try {
    charge_memory(record);
    deps_.link.post(record);
  } catch (const std::exception& error) {
    record.checkpoint.stored = RestartWhen::on_request;
    record.checkpoint.failure = error.what();
    deps_.apps.save(app);
    return take_stored(app);
  }
  deps_.apps.save(app);
  deps_.lifecycle.feed(apid, Event::restart);
  deps_.changes.when_decided([this, apid] {
    const Application* same = deps_.apps.find(apid);
    if (same == nullptr || !is_posted(same->state())) return;
    report_progress(apid, "it waits: " + deps_.scheduler.explain_wait(apid).sentence());
  });
}

void Restarts::restore(Application& app) {
  AppRecord& record = app.record;
  // The time that this takes is not counted against its --time.
  deps_.suspensions.pause(app, &Suspension::checkpoint, true);
  if (record.aprun) return start_criu(app);
  deps_.task_runs.detach(record);
  deps_.apps.save(app);
  // By then the job's notes exist.
  deps_.job_store.sync(record.task.value().job, [this, apid = app.apid()](const std::string&) {
    Application* same = deps_.apps.find(apid);
    if (same != nullptr && same->state() == State::restoring && !runs_.contains(apid))
      deps_.lifecycle.guard(apid, [&] { start_criu(*same); });
  });
}

void Restarts::start_criu(Application& app) {
  const AppRecord& record = app.record;
  const Apid apid = app.apid();
  protocol::RestoreOrder order{.groups = record.team.legacy_groups(),
                               .bind = !deps_.setup.hardware.described,
                               .limits = record.constraints.limits,
                               .quiet = record.checkpoint.quiet};
  if (!record.team.unified_group().empty()) order.groups.push_back(record.team.unified_group());
  kernel::Descriptor notes;
  if (record.aprun) {
    if (!record.checkpoint.holder)
      throw Error("its streams are lost; end its aprun, and try again");
    order.holder = record.checkpoint.holder;
  } else {
    order.index = record.task.value().index.value_or(0);
    notes = deps_.job_store.open_notes(record.task->job);
    for (const auto& [output, is_shared] : record.checkpoint.outputs) {
      if (!is_shared) order.own_outputs.push_back(output);
    }
  }
  runs_[apid] = deps_.images.start({.apid = apid,
                                    .uid = app.uid(),
                                    .image = record.checkpoint.image.value().number,
                                    .places = record.places,
                                    .restore = std::move(order)},
                                   std::move(notes),
                                   [this, apid](const auto& news) { take_news(apid, news); });
}

void Restarts::take_news(Apid apid, const protocol::CheckpointNews& news) {
  Application& app = *deps_.apps.find(apid);
  if (app.state() != State::restoring) return void(runs_.erase(apid));
  if (news.stage == protocol::CheckpointStage::working)
    return report_progress(apid, describe_progress(news) + " restored");
  if (news.stage == protocol::CheckpointStage::failed) return deps_.lifecycle.fail(apid, news.text);
  // Its aprun has gone meanwhile. It is posted again, and comes back detached.
  if (!app.record.aprun && !app.record.task) return deps_.lifecycle.feed(apid, Event::not_restored);
  deps_.lifecycle.guard(apid, [&] { complete(app, news); });
}

void Restarts::complete(Application& app, const protocol::CheckpointNews& news) {
  AppRecord& record = app.record;
  const Apid apid = app.apid();
  kernel::ApteamRecord team = record.team;
  team.roots = {news.shepherd};
  const ApteamPtr opened = deps_.kernel.open_apteam(team);
  if (record.task) record.aprun = news.stays;
  // Output that has lost its aprun goes there, also if this image is restored once more.
  if (record.task) {
    const std::string path =
        record.checkpoint.image.value().directory + '/' + protocol::output_after_restart(apid);
    record.checkpoint.outputs.try_emplace(protocol::output_id(path), false);
  }
  record.pids = news.pids;
  deps_.suspensions.pause(app, &Suspension::checkpoint, false);
  // First: after a crash in between, a record that says it runs would cost it its image.
  runs_.extract(apid).mapped()->consent();
  deps_.lifecycle.feed(apid, Event::restored, {.team = opened});
  // After a crash it now comes back by itself.
  deps_.images.commit(stored_record(record, std::nullopt), [](const std::string& problem) {
    if (!problem.empty()) log::warning("{}", problem);
  });

  const std::string text = fmt::format("application {} runs again, on CPUs {}", apid,
                                       format_ids(gang::cpus_of(record.places)));
  app.tell(protocol::Notice{text});
  report_result(apid, true, record.task ? text + ", as a detached job" : text);
}

void Restarts::report_progress(Apid apid, const std::string& text) {
  const auto found = observers_.find(apid);
  if (found == observers_.end()) return;
  for (const Observer& observer : found->second)
    observer.on_progress(fmt::format("application {}: {}", apid, text));
}

void Restarts::report_result(Apid apid, bool succeeded, const std::string& text) {
  log::write(succeeded ? LogLevel::info : LogLevel::warning, text);
  const auto waiting = observers_.extract(apid);
  if (!waiting) return;
  deps_.changes.when_applied([=, observers = std::move(waiting.mapped())] {
    for (const Observer& observer : observers) observer.on_result(succeeded, text);
  });
}

}  // namespace psched::daemon

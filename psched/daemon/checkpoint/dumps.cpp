#include "psched/daemon/checkpoint/dumps.h"

#include "config/text.h"
#include "psched/daemon/checkpoint/stored_record.h"
#include "psched/daemon/runtime/log.h"

namespace psched::daemon {
namespace {

constexpr auto kLookForSettledEvery = std::chrono::milliseconds(50);
constexpr auto kTimeToSettle = std::chrono::seconds(30);

bool is_settled(const Application& app) {
  return app.state() == State::running && !app.joining && !app.move;
}

}  // namespace

Dumps::Dumps(Dependencies dependencies) : deps_(dependencies), next_look_(deps_.loop) {
  deps_.apps.on_removal([this](Apid apid) {
    if (!with_folder_.contains(apid)) return;
    // At once, or after a crash its last image would run it again. What a dump under way still
    // writes is erased when that fails.
    deps_.images.erase(apid);
    if (under_way(apid) == nullptr) with_folder_.erase(apid);
  });
  deps_.apps.on_shared_output([this](const Application& app) { store_outputs(app); });
}

std::string Dumps::obstacle_to(const Application& app) const {
  const AppRecord& record = app.record;
  if (record.is_stored()) return "it is checkpointed already";
  if (record.places.empty()) return "it has not started";
  if (app.state() >= State::terminating)
    return app.state() == State::unmanaged ? "it is not on this daemon's CPUs" : "it is ending";
  if (record.is_slot) return "it is a slot, which runs one short task after another";
  if (record.posting.found) return "it was started without aprun";
  if (!record.team.shepherd) return "it is a step of Slurm's";
  if (!record.team.guests.empty()) return "it has a step that was started from outside it";
  if (app.request().least_pes > 0) return "it is malleable";
  if (app.request().gpu_count() > 0) return "it has a GPU";
  if (record.posting.nested())
    return fmt::format("it was started inside application {}", record.posting.parents.back());
  for (const auto& [apid, other] : deps_.apps.all()) {
    if (std::ranges::count(other.record.posting.parents, app.apid()) > 0)
      return fmt::format("application {} was started inside it, and has yet to end", apid);
  }
  if (record.started && !record.checkpoint.links)
    return "its launcher did not say how to reach its shepherd";
  return deps_.images.obstacle();
}

std::size_t Dumps::count_pending(Apid apid) const {
  return std::ranges::count_if(dumps_, [&](const Dump& dump) { return dump.request.apid == apid; });
}

Dumps::Dump* Dumps::under_way(Apid apid) {
  const auto found = std::ranges::find_if(
      dumps_, [&](const Dump& dump) { return dump.begun && dump.request.apid == apid; });
  return found == dumps_.end() ? nullptr : &*found;
}

// After a reboot, the record beside the image is the only one.
void Dumps::store_outputs(const Application& app) {
  if (Dump* dump = under_way(app.apid())) {
    dump->outputs_changed = true;
  } else if (app.alive() && app.record.checkpoint.image) {
    deps_.images.commit(stored_record(app.record, app.record.checkpoint.stored),
                        [](const std::string& problem) {
                          if (!problem.empty()) log::warning("{}", problem);
                        });
  }
}

void Dumps::request(Request request) {
  const UserId uid = deps_.apps.living(request.apid).uid();
  dumps_.push_back({std::move(request), uid, deps_.loop.now()});
  next_look_.after({}, [this] { begin_next(); });
}

void Dumps::begin_next() {
  std::set<UserId> busy;
  for (const Dump& dump : dumps_) {
    if (dump.begun) busy.insert(dump.uid);
  }
  for (auto next = dumps_.begin(); next != dumps_.end();) {
    Dump& dump = *next++;
    if (busy.contains(dump.uid)) continue;
    Application* app = deps_.apps.find(dump.request.apid);
    if (const std::string why = app == nullptr ? "it has ended" : obstacle_to(*app); !why.empty()) {
      fail(dump, why);
    } else if (is_settled(*app)) {
      busy.insert(dump.uid);
      begin(dump, *app);
    } else if (!app->move && deps_.loop.now() - dump.asked > kTimeToSettle) {
      fail(dump, "it has not started");
    } else {
      next_look_.after(kLookForSettledEvery, [this] { begin_next(); });
    }
  }
}

// The image that the new one replaces is not counted.
Bytes Dumps::room_for(const Application& app) const {
  Bytes room = deps_.settings.checkpoint_mb_per_user * kMiB;
  for (const auto& [apid, other] : deps_.apps.all()) {
    const std::optional<Image>& image = other.record.checkpoint.image;
    if (image && other.uid() == app.uid() && apid != app.apid())
      room -= std::min(room, image->size);
  }
  return room;
}

void Dumps::begin(Dump& dump, Application& app) try {
  const Apid apid = app.apid();
  const AppRecord& record = app.record;
  const bool stops = dump.request.stop.has_value();
  dump.begun = app.in_dump = true;
  with_folder_.insert(apid);
  if (record.team.freezer.empty()) throw Error("it has no cgroup");
  dump.run = deps_.images.start(
      {.apid = apid,
       .uid = app.uid(),
       .image = record.checkpoint.image.value_or(Image{}).number + 1,
       .places = record.places,
       .pids = record.pids,
       .dump = {{.shepherd = record.team.roots.at(0),
                 .links = record.checkpoint.links.value(),
                 .freezer = record.team.freezer,
                 .suspended = record.suspension.any(),
                 .stops = stops,
                 .holds = stops && !record.task,
                 .room = room_for(app)}}},
      {}, [this, apid](const protocol::CheckpointNews& news) { take_news(apid, news); });
} catch (const std::exception& error) {
  fail(dump, error.what());
}

void Dumps::freeze(Dump& dump) {
  const Apid apid = dump.request.apid;
  Application* app = deps_.apps.find_sliced(apid);
  if (app == nullptr) return fail(dump, "it has ended");
  dump.frozen = deps_.loop.now();
  app->signalled_in_dump = false;
  deps_.suspensions.pause(*app, &Suspension::checkpoint, true);
  deps_.changes.when_applied(
      [this, apid] { deps_.floater.put_back(apid, [this, apid] { let_criu_read(apid); }); });
}

void Dumps::let_criu_read(Apid apid) {
  Dump* dump = under_way(apid);
  if (dump == nullptr || !dump->frozen) return;
  const Application* app = deps_.apps.find_sliced(apid);
  if (app == nullptr) return fail(*dump, "it has ended");
  dump->record = app->record;
  dump->record.in_slices = app->in_slices(deps_.loop.now());
  dump->record.suspension.checkpoint = false;
  dump->run->consent();
}

void Dumps::take_news(Apid apid, const protocol::CheckpointNews& news) {
  using enum protocol::CheckpointStage;
  Dump& dump = *under_way(apid);
  if (news.stage == ready) return freeze(dump);
  if (news.stage == failed) return fail(dump, news.text);
  if (news.stage == done) return commit(dump, news);
  dump.request.observer.on_progress(fmt::format("application {}: {} {}", apid,
                                                describe_progress(news),
                                                news.stage == dumped ? "going to disk" : "saved"));
  if (news.stage != dumped) return;
  dump.record.checkpoint.earlier_cpu_time = deps_.usage.of(apid).cpu_time;
  if (!dump.request.stop) let_run(dump);
}

void Dumps::commit(Dump& dump, const protocol::CheckpointNews& news) {
  const Apid apid = dump.request.apid;
  if (deps_.apps.find_sliced(apid) == nullptr) return fail(dump, "it has ended");
  CheckpointRecord& checkpoint = dump.record.checkpoint;
  checkpoint.image = {checkpoint.image.value_or(Image{}).number + 1, deps_.loop.wall_now(),
                      news.bytes, news.memory, news.directory};
  checkpoint.mark = dump.request.mark;
  deps_.images.commit(stored_record(dump.record, dump.request.stop),
                      [this, &dump, apid, holder = news.stays](const std::string& problem) {
                        Application* app = deps_.apps.find_sliced(apid);
                        if (app == nullptr) return fail(dump, "it has ended");
                        problem.empty() ? complete(dump, *app, holder) : fail(dump, problem);
                      });
}

void Dumps::complete(Dump& dump, Application& app, std::optional<kernel::ProcessId> holder) {
  CheckpointRecord& checkpoint = app.record.checkpoint;
  checkpoint.image = dump.record.checkpoint.image;
  const std::string saved = fmt::format("application {} is checkpointed, in {}", app.apid(),
                                        describe_size(checkpoint.image.value().size));
  const bool stops = dump.request.stop && app.state() == State::running && !app.signalled_in_dump;
  if (stops) {
    checkpoint.stored = app.record.posting.batch && dump.request.stop == RestartWhen::at_next_start
                            ? RestartWhen::on_request
                            : dump.request.stop;
    checkpoint.holder = holder;
    checkpoint.mark = dump.request.mark;
  }
  // The guardian must know that these processes are not to run again.
  if (const bool recorded = deps_.apps.save(app); !stops || !recorded) {
    checkpoint.stored.reset();
    checkpoint.holder.reset();
    let_run(dump);
    if (!dump.request.stop) {
      return finish(dump, true,
                    fmt::format("{}; it stood still for {:.3f}s, and goes on", saved,
                                to_seconds(dump.stood_still)));
    }
    deps_.images.commit(stored_record(dump.record, std::nullopt), [](const std::string&) {});
    return finish(dump, false,
                  fmt::format("{}, but is not stopped: {}", saved,
                              recorded ? "it was signalled meanwhile"
                                       : "the daemon cannot write its records"));
  }
  dump.run->consent();
  dump.frozen.reset();
  const std::string state = describe_stored(app.record);
  const bool at_once = checkpoint.stored == RestartWhen::at_once;
  app.tell(protocol::Notice{
      fmt::format("application {} is {}", app.apid(),
                  at_once ? "checkpointed, until there is memory for it" : state)});
  deps_.lifecycle.feed(app.apid(), Event::image_kept);
  finish(dump, true,
         fmt::format("{}, and stopped{}", saved, at_once ? "" : state.substr(state.find(',') + 1)));
}

void Dumps::let_run(Dump& dump) {
  const std::optional<Time> frozen = std::exchange(dump.frozen, std::nullopt);
  Application* app = deps_.apps.find(dump.request.apid);
  if (!frozen || app == nullptr) return;
  dump.stood_still = deps_.loop.now() - *frozen;
  deps_.suspensions.pause(*app, &Suspension::checkpoint, false);
  // CRIU thaws it for a while, and may have died meanwhile.
  deps_.slices.may_be_running(*app);
}

void Dumps::fail(Dump& dump, const std::string& cause) {
  finish(
      dump, false,
      fmt::format("application {} is not checkpointed: {}", dump.request.apid, printable(cause)));
}

void Dumps::finish(Dump& dump, bool succeeded, const std::string& text) {
  const Apid apid = dump.request.apid;
  let_run(dump);
  if (Application* app = deps_.apps.find(apid); app != nullptr && dump.begun) app->in_dump = false;
  log::write(succeeded ? LogLevel::info : LogLevel::warning, text);
  deps_.changes.when_applied(
      [=, observer = std::move(dump.request.observer)] { observer.on_result(succeeded, text); });
  const bool outputs_changed = dump.outputs_changed;
  dumps_.remove_if([&dump](const Dump& each) { return &each == &dump; });
  if (const Application* app = deps_.apps.find(apid); app != nullptr && outputs_changed)
    store_outputs(*app);
  if (deps_.apps.find(apid) == nullptr && with_folder_.erase(apid) > 0) deps_.images.erase(apid);
  next_look_.after({}, [this] { begin_next(); });
}

}  // namespace psched::daemon

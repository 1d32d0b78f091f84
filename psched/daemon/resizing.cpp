#include "psched/daemon/resizing.h"

#include "config/spelling.h"
#include "psched/daemon/log.h"

namespace psched::daemon {

void Resizing::handle(const ClientPtr& client, const protocol::Resize& request) {
  Application& app = core_.owned(client->peer(), request.apid);
  const Apid apid = app.apid();
  core_.scheduler.resize(apid, request.pes);
  answer(apid,
         protocol::Failure{protocol::Cause::busy, "another resize has taken this one's place"});
  if (request.pes == 0 || request.pes == app.width) return core_.reply_when_settled(client);
  core_.changed();

  const std::chrono::seconds patience(core_.settings.resize_seconds);
  Asker& asker = askers_.try_emplace(apid, core_.loop, client, request.pes).first->second;
  asker.patience.after(patience, [=, this, pes = request.pes] {
    const Application* same = core_.find(apid);
    answer(apid, protocol::Failure{
                     protocol::Cause::busy,
                     same == nullptr || !same->alive()
                         ? fmt::format("application {} ended before it was resized", apid)
                         : fmt::format("application {} has not taken on {} within {}; it will once "
                                       "there is room and it calls MPI_Probe_adapt",
                                       apid, counted(pes, "PE"), format_duration(patience))});
  });
}

void Resizing::answer(Apid apid, const protocol::FromDaemon& reply) {
  if (const auto asker = askers_.extract(apid))
    core_.reply_when_settled(asker.mapped().client, reply);
}

// New PEs get their CPUs before they are asked to work. Leaving ones keep theirs until they have.
void Resizing::adapt(Application& app, const gang::Places& places) {
  const Task ask = core_.if_present(app.apid(), [this, places](Application& same) {
    if (!same.alive()) return;
    same.tell(protocol::Adapt{places});
    lifecycle_.hurry_on_request(same);
  });
  places.size() > app.entry.places.size() ? take_places(app, places, ask) : ask();
}

void Resizing::handle(const ClientPtr& client, const protocol::Adapted& news) {
  Application& app = lifecycle_.spoken_for(*client);
  if (app.phase != Phase::launched) return;
  const Apid apid = app.apid();
  core_.scheduler.adapted(apid, news.pes);
  core_.changed();
  if (const unsigned before = std::exchange(app.width, news.pes);
      before != 0 && before != news.pes) {
    log::debug("application {} went from {} to {} PEs", apid, before, news.pes);
    core_.announce(app, protocol::Change::resized, fmt::format("to {}", counted(news.pes, "PE")));
  }
  if (app.move) return;
  take_places(app, core_.scheduler.places(apid), [this, apid, pes = news.pes] {
    const auto asker = askers_.find(apid);
    if (asker != askers_.end() && asker->second.pes == pes) answer(apid, protocol::Done{});
  });
}

void Resizing::take_places(Application& app, const gang::Places& places, Task then) {
  app.entry.places = places;
  core_.save(app);
  core_.keep_track(app);
  lifecycle_.rebind(app, std::move(then));
}

}  // namespace psched::daemon

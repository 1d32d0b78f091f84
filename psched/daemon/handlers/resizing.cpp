#include "psched/daemon/handlers/resizing.h"

#include "config/spelling.h"
#include "psched/daemon/runtime/log.h"

namespace psched::daemon {

Resizing::Resizing(Dependencies dependencies) : deps_(dependencies) {
  deps_.apps.on_removal([this](Apid apid) { widths_.erase(apid); });
}

void Resizing::handle(const ClientPtr& client, const protocol::Resize& request) {
  const Application& app = deps_.apps.living(request.apid);
  deps_.authority.require_owner(client->peer(), app.record.posting);
  const Apid apid = app.apid();
  deps_.scheduler.resize(apid, request.pes);
  deps_.audit.record(*client, app,
                     fmt::format("resized application {} to {}", apid,
                                 request.pes == 0 ? "any width" : counted(request.pes, "PE")),
                     request.reason);
  answer(apid,
         protocol::Failure{protocol::Cause::busy, "another resize has taken this one's place"});
  if (request.pes == 0 || request.pes == widths_[apid])
    return deps_.changes.reply_when_applied(client);
  deps_.changes.note();

  const std::chrono::seconds timeout(deps_.settings.resize_seconds);
  Asker& asker = askers_.try_emplace(apid, deps_.loop, client, request.pes).first->second;
  asker.deadline.after(timeout, [=, this, pes = request.pes] {
    const Application* same = deps_.apps.find(apid);
    answer(apid, protocol::Failure{
                     protocol::Cause::busy,
                     same == nullptr || !same->alive()
                         ? fmt::format("application {} ended before it was resized", apid)
                         : fmt::format("application {} has not taken on {} within {}; it will once "
                                       "there is room and it calls MPI_Probe_adapt",
                                       apid, counted(pes, "PE"), format_duration(timeout))});
  });
}

void Resizing::answer(Apid apid, const protocol::FromDaemon& reply) {
  if (const auto asker = askers_.extract(apid))
    deps_.changes.reply_when_applied(asker.mapped().client, reply);
}

// New PEs get their CPUs before they are asked to work. Leaving ones keep theirs until they have.
void Resizing::adapt(Application& app, const gang::Places& places) {
  const Task ask = [this, &app, places] {
    app.tell(protocol::Adapt{places});
    deps_.slices.request_rationed(app);
  };
  places.size() > app.record.places.size() ? take_places(app, places, ask) : ask();
}

void Resizing::handle(const ClientPtr& client, const protocol::Adapted& news) {
  Application& app = deps_.apps.posted_by(*client);
  if (!is_sliced(app.state())) return;
  const Apid apid = app.apid();
  deps_.scheduler.adapted(apid, news.pes);
  deps_.changes.note();
  if (const unsigned before = std::exchange(widths_[apid], news.pes);
      before != 0 && before != news.pes) {
    log::debug("application {} went from {} to {} PEs", apid, before, news.pes);
    deps_.followers.announce(apid, protocol::Change::resized,
                             fmt::format("to {}", counted(news.pes, "PE")));
  }
  if (app.move) return;
  take_places(app, deps_.scheduler.places(apid), [this, apid, pes = news.pes] {
    const auto asker = askers_.find(apid);
    if (asker != askers_.end() && asker->second.pes == pes) answer(apid, protocol::Done{});
  });
}

void Resizing::take_places(Application& app, const gang::Places& places, Task then) {
  app.record.places = places;
  deps_.apps.save(app);
  deps_.usage.measure(app);
  deps_.binder.rebind(app, std::move(then));
}

}  // namespace psched::daemon

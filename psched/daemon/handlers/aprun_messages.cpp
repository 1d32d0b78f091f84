#include "psched/daemon/handlers/aprun_messages.h"

namespace psched::daemon {

AprunMessages::AprunMessages(Dependencies dependencies) : use_(dependencies) {
  use_.apps.on_removal([this](Apid apid) {
    while (const auto waiting = finishing_.extract(apid))
      use_.changes.reply_when_applied(waiting.mapped());
  });
}

void AprunMessages::handle(const ClientPtr& client, const protocol::Reattach& request) {
  Application* app = use_.apps.find(request.apid);
  if (app == nullptr || app->record.aprun != use_.kernel.process_of(client->peer())) {
    throw Rejection(protocol::Cause::unknown, "this process has no application {}", request.apid);
  }
  client->apid = app->apid();
  app->clients = {client};
  client->reply(protocol::Posted{app->apid(), use_.setup.personal});
  const bool has_slice = app->state() == State::ready && app->gang->running() && !app->move;
  use_.lifecycle.feed(app->apid(), has_slice ? Event::thawed : Event::reattached);
}

void AprunMessages::handle(const ClientPtr& client, const protocol::Join& news) {
  use_.lifecycle.feed(use_.apps.posted_by(*client).apid(), Event::shepherd_offered,
                      {.shepherd = news.shepherd});
}

void AprunMessages::handle(const ClientPtr& client, const protocol::Started& news) {
  const Application& app = use_.apps.posted_by(*client);
  if (app.record.team.roots.empty() || news.pids.empty() || news.pids.size() > app.request().pes())
    return;
  use_.lifecycle.feed(app.apid(), Event::pes_named, {.pids = news.pids});
}

void AprunMessages::handle(const ClientPtr& client, const protocol::Finished& report) {
  const Apid apid = use_.apps.posted_by(*client).apid();
  finishing_.emplace(apid, client);
  use_.lifecycle.feed(apid, Event::reported, {.report = report});
}

}  // namespace psched::daemon

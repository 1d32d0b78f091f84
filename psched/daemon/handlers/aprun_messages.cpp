#include "psched/daemon/handlers/aprun_messages.h"

#include <system_error>

#include <algorithm>

namespace psched::daemon {

AprunMessages::AprunMessages(Dependencies dependencies) : deps_(dependencies) {
  deps_.apps.on_removal([this](Apid apid) {
    while (const auto waiting = finishing_.extract(apid))
      deps_.changes.reply_when_applied(waiting.mapped());
  });
}

void AprunMessages::handle(const ClientPtr& client, const protocol::Reattach& request) {
  Application* app = deps_.apps.find(request.apid);
  if (app == nullptr || app->record.aprun != deps_.kernel.process_of(client->peer())) {
    throw Rejection(protocol::Cause::unknown, "this process has no application {}", request.apid);
  }
  client->apid = app->apid();
  app->clients = {client};
  client->reply(protocol::Posted{app->apid(), deps_.setup.personal});
  deps_.lifecycle.feed(app->apid(), Event::reattached);
}

// An aprun inside a restored application is in that one's pid namespace.
std::vector<int> AprunMessages::our_pids(const Application& app, std::vector<int> theirs) const {
  const bool inside = std::ranges::any_of(app.record.posting.parents, [this](Apid parent) {
    const Application* outer = deps_.apps.find(parent);
    return outer != nullptr && outer->record.checkpoint.restored;
  });
  if (!inside || !app.record.aprun) return theirs;
  std::map<pid_t, pid_t> ours = deps_.kernel.threads_beneath(app.record.aprun->pid);
  for (int& pid : theirs) pid = ours[pid];
  return theirs;
}

void AprunMessages::handle(const ClientPtr& client, const protocol::Join& news) {
  Application& app = deps_.apps.posted_by(*client);
  if (!app.record.started) app.record.checkpoint.links = news.links;
  app.record.checkpoint.quiet = news.quiet;
  if (app.record.task && app.record.checkpoint.outputs.empty())
    deps_.apps.note_outputs(app, news.outputs);
  deps_.lifecycle.feed(app.apid(), Event::shepherd_offered,
                       {.shepherd = our_pids(app, {news.shepherd}).front()});
}

void AprunMessages::handle(const ClientPtr& client, const protocol::Started& news) {
  const Application& app = deps_.apps.posted_by(*client);
  if (app.record.team.roots.empty() || news.pids.empty() || news.pids.size() > app.request().pes())
    return;
  deps_.lifecycle.feed(app.apid(), Event::pes_named, {.pids = our_pids(app, news.pids)});
}

void AprunMessages::handle(const ClientPtr& client, const protocol::Finished& report) {
  Application& app = deps_.apps.posted_by(*client);
  const Apid apid = app.apid();
  // A checkpoint has ended its PEs, and aprun takes that for the end. The image must stay.
  if (app.alive() && app.record.is_stored()) return client->reply(protocol::Done{});
  if (std::string& reason = app.record.termination_reason;
      report.shortage != 0 && app.record.task && app.record.pids.empty() && reason.empty()) {
    app.record.started.reset();
    reason = "its output or its start could not be written, or its processes made: " +
             std::generic_category().message(report.shortage);
  }
  finishing_.emplace(apid, client);
  deps_.lifecycle.feed(apid, Event::reported, {.report = report});
}

}  // namespace psched::daemon

#include "psched/daemon/handlers/checkpoints.h"

#include <fmt/ranges.h>

#include <memory>

#include "config/text.h"
#include "psched/daemon/jobs/job_status.h"

namespace psched::daemon {
namespace {

// One may be periodic.
constexpr std::size_t kMostPending = 2;

// Passes on how each application fares, and replies when the last has been heard of.
class GroupReply : public std::enable_shared_from_this<GroupReply> {
 public:
  GroupReply(ClientPtr client, std::function<protocol::FromDaemon()> success)
      : client_(std::move(client)), success_(std::move(success)) {}

  Observer observer() {
    ++awaited_;
    return {[client = client_](const std::string& text) { client->tell(protocol::Progress{text}); },
            [self = shared_from_this()](bool succeeded, const std::string& text) {
              succeeded ? self->client_->tell(protocol::Progress{text, true})
                        : self->failures_.push_back(text);
              self->count_one();
            }};
  }
  // Also once when every observer has been handed out.
  void count_one() {
    if (--awaited_ > 0) return;
    client_->reply(failures_.empty()
                       ? success_()
                       : protocol::Failure{.text = fmt::format("{}", fmt::join(failures_, "\n"))});
  }

 private:
  ClientPtr client_;
  std::function<protocol::FromDaemon()> success_;
  unsigned awaited_ = 1;
  std::vector<std::string> failures_;
};

}  // namespace

std::vector<Application*> Checkpoints::select(const Client& client, std::optional<Apid> apid,
                                              const std::string& job) {
  if (apid) {
    Application& app = deps_.apps.living(*apid);
    deps_.authority.require_owner(client.peer(), app.record.posting);
    return {&app};
  }
  deps_.authority.require_administrator(client.peer(),
                                        "checkpoint or restart others' applications");
  std::vector<Application*> selected;
  for (const auto& [each, app] : deps_.apps.all()) {
    if (app.alive() && !app.record.posting.found &&
        (job.empty() || app.record.constraints.job == job))
      selected.push_back(deps_.apps.find(each));
  }
  // Its batch system would take an empty checkpoint for a whole one.
  if (selected.empty() && !job.empty()) throw Error("job {} has no application", printable(job));
  return selected;
}

// What falls free before a shutdown must not go to others.
void Checkpoints::hold_posted(bool on) {
  deps_.link.close(on);
  for (const auto& [apid, app] : deps_.apps.all()) {
    if (is_posted(app.state()))
      deps_.suspensions.pause(*deps_.apps.find(apid), &Suspension::shutdown, on);
  }
}

void Checkpoints::handle(const ClientPtr& client, const protocol::Checkpoint& request) {
  const std::vector<Application*> selected = select(*client, request.apid, request.job);
  const bool all = !request.apid && request.job.empty();
  std::optional<RestartWhen> stop;
  if (request.stop || all) stop = all ? RestartWhen::at_next_start : RestartWhen::on_request;
  if (request.apid && deps_.dumps.count_pending(*request.apid) >= kMostPending) {
    throw Rejection(protocol::Cause::busy, "application {} is being checkpointed already",
                    *request.apid);
  }
  if (all) {
    deps_.audit.record(*client, "checkpointed everything for a shutdown", request.reason);
    hold_posted(true);
  }
  const auto reply = std::make_shared<GroupReply>(client, [all] {
    return protocol::Done{all ? "nothing more is launched until the next start, or restart all"
                              : ""};
  });
  for (Application* app : selected) {
    // These two outlast a reboot as they are.
    const bool waits_in_queue = app->record.task && app->record.places.empty();
    if (!request.apid && (app->record.is_stored() || waits_in_queue)) continue;
    deps_.audit.record(
        *client, *app,
        fmt::format("checkpointed {}application {}", stop ? "and stopped " : "", app->apid()),
        request.reason);
    deps_.dumps.request(
        {app->apid(), stop, request.job.empty() ? "" : request.mark, reply->observer()});
  }
  reply->count_one();
}

protocol::Restarted Checkpoints::restarted(const std::vector<Apid>& apids) const {
  protocol::Restarted reply;
  for (const Apid apid : apids) {
    const Application* app = deps_.apps.find(apid);
    if (app == nullptr) {
      reply.detached.push_back({apid});
    } else if (const auto& task = app->record.task) {
      reply.detached.push_back(ref_of(*task));
    }
  }
  return reply;
}

void Checkpoints::handle(const ClientPtr& client, const protocol::Restart& request) {
  std::vector<Application*> selected = select(*client, request.apid, request.job);
  const bool all = !request.apid && request.job.empty();
  // A batch system asks once for each of a job's tasks, and each must wait for all.
  std::vector<Apid> apids;
  std::ranges::transform(selected, std::back_inserter(apids), &Application::apid);
  std::erase_if(selected, [all](const Application* app) {
    return all ? app->record.checkpoint.stored != RestartWhen::at_next_start
               : !app->record.is_stored();
  });
  if (request.apid && selected.empty()) {
    throw Error("application {0} is not stopped; 'checkpoint {0} stop' stops it", *request.apid);
  }
  if (request.apid && !selected.front()->record.checkpoint.mark.empty())
    deps_.authority.require_administrator(client->peer(), "restart what a batch system holds");
  if (all) {
    deps_.audit.record(*client, "called off the shutdown", request.reason);
    hold_posted(false);
  }
  const auto reply =
      std::make_shared<GroupReply>(client, [this, apids] { return restarted(apids); });
  for (Application* app : selected) {
    deps_.audit.record(*client, *app, fmt::format("restarted application {}", app->apid()),
                       request.reason);
    // Its batch job has new cgroups, which this process is in.
    if (!request.job.empty()) app->record.origin = deps_.kernel.origin_of(client->peer().pid);
    deps_.restarts.request(*app, reply->observer());
  }
  reply->count_one();
}

}  // namespace psched::daemon

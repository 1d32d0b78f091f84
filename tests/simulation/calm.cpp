#include "calm.h"

#include "config/spelling.h"

namespace psched::daemon::simulation {
namespace {

constexpr auto kTimeToEnd = 5min;

class Calm {
 public:
  Calm(Host& host, Users& users) : host_(host), users_(users) {}

  void await_end() {
    const Time deadline = host_.agenda.now() + kTimeToEnd;
    // Twice, since what was under way during the first look may have made more work.
    for (int idle = 0; idle < 2 && host_.agenda.now() < deadline; idle = is_idle() ? idle + 1 : 0) {
      take_back_orders();
      host_.run(1s);
    }
  }

  void check() const {
    require(host_.is_up(), "the daemon does not start");
    for (const auto& [apid, app] : host_.applications()) {
      require(false, "application {} is stranded: it is {}{}; {}", apid, name_of(app.state()),
              app.record.migrations > 0 ? ", and has been moved" : "", reason_shown(apid));
    }
    for (const Aprun& aprun : users_.apruns) aprun.check();
    host_.referee.check(jobs_);
    for (const ConnectionPtr& connection : host_.connections) {
      require(!connection->is_open() || connection->unanswered().empty(),
              "process {} never gets a reply to {}", connection->peer().pid,
              connection->unanswered());
    }
    check_nothing_is_left();
  }

 private:
  std::string reason_shown(Apid apid) const {
    for (const auto& list : {host_.publisher.shown.posted, host_.publisher.shown.launched}) {
      const auto found = std::ranges::find(list, apid, &gang::AppStatus::apid);
      if (found != list.end()) return "the status says '" + found->reason + "'";
    }
    return "the status does not list it";
  }

  bool is_idle() const {
    return host_.is_up() && host_.applications().empty() && host_.kernel.processes.empty() &&
           std::ranges::all_of(jobs_, [](const auto& job) { return job.ended.has_value(); });
  }

  void take_back_orders() {
    for (Aprun& aprun : users_.apruns) aprun.resume();
    for (const auto& [apid, app] : host_.applications()) {
      const Suspension& suspension = app.record.suspension;
      if (suspension.owner || suspension.administrator)
        users_.command(0, protocol::Suspend{apid, false});
      if (suspension.shutdown) users_.command(0, protocol::Restart{});
      if (app.state() == State::stored && app.record.checkpoint.stored != RestartWhen::at_once)
        users_.command(0, protocol::Restart{apid});
    }
    for (const gang::NodeStatus& node : host_.publisher.shown.nodes) {
      if (node.attributes.state != gang::NodeState::up)
        users_.command(0, protocol::SetNodes{{node.nid}, gang::NodeState::up});
    }
    for (const protocol::JobStatus& job : jobs_) {
      if (job.options.held && !job.ended)
        users_.command(0, protocol::SteerJob{{job.id}, protocol::JobOrder::release});
    }
    users_.command(0, protocol::QueryQueue{{.ended = true, .tasks = protocol::TaskDetail::all}},
                   [this](const auto& reply) { jobs_ = std::get<protocol::Queue>(reply).jobs; });
  }

  void check_nothing_is_left() const {
    const auto require_none = [](const auto& left, std::string_view what) {
      if (!left.empty()) require(false, "{} {} is left behind", what, left.begin()->first);
    };
    require_none(host_.kernel.groups, "the cgroup");
    require_none(host_.kernel.processes, "process");
    require_none(host_.storage.journal, "the journal's record of");
    require_none(host_.criu.records, "the image of");
    require_none(host_.monitor.watched, "the monitor's watch on");
    const gang::Snapshot& shown = host_.publisher.shown;
    require(shown.posted.empty() && shown.launched.empty() && shown.parties.empty(),
            "the status still shows applications");
    for (const gang::NodeStatus& node : shown.nodes) {
      require(node.memory_charged == 0, "node {} is still charged with {}", node.nid,
              format_size(node.memory_charged));
    }
  }

  Host& host_;
  Users& users_;
  std::vector<protocol::JobStatus> jobs_;
};

}  // namespace

void let_all_end(Host& host, Users& users) {
  Calm calm(host, users);
  calm.await_end();
  calm.check();
  // It gets the whole machine only if the scheduler holds nothing for anyone else.
  const gang::Request all{.parts = {{.pes = host.cpus()}}, .exclusive = true};
  users.launch(1001, {.request = all, .programs = {"last"}}, {});
  calm.await_end();
  calm.check();
  require(users.apruns.back().apid().has_value(), "the whole machine cannot be had");
}

}  // namespace psched::daemon::simulation

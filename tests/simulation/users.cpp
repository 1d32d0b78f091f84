#include "users.h"

#include <utility>

namespace psched::daemon::simulation {

Users::Users(Host& host) : host_(host), dice_(host.dice) {
  host.job_store.on_runner = [this](const FakeJobStore::Runner& runner) {
    Script script = make_script();
    script.id = runner.order.task.task;
    script.status = status_of_task(script.id);
    apruns.emplace_back(host_, runner, script);
  };
  host.criu.on_stand_in = [this](Program& program, const protocol::CheckpointOrder& order) {
    apruns.emplace_back(host_, program, order);
  };
}

// The daemon's own user is born in its cgroups, and the others join late.
UserId Users::make_user() { return dice_.one_of<UserId>({0, 1001, 1002}); }

protocol::Post Users::make_post() {
  gang::Part part{.pes = dice_.one_in(2) ? 1 : dice_.between(1, host_.cpus())};
  if (dice_.one_in(5)) part.memory_per_pe = dice_.between(1, 3) * 512 * kMiB;
  protocol::Post post{.request = {.parts = {part}}, .programs = {"program"}};
  gang::Request& request = post.request;
  if (part.pes > 1 && dice_.one_in(4)) request.least_pes = 1;
  request.exclusive = dice_.one_in(12);
  if (dice_.one_in(10)) request.time = dice_.one_of<Duration>({100ms, 1s});
  if (dice_.one_in(10)) request.priority = -1;
  if (request.least_pes == 0 && dice_.one_in(8)) post.checkpoint_every = 1s;
  using enum gang::Coupling;
  post.coupling = dice_.one_of({measured, measured, coupled, independent});
  return post;
}

Script Users::make_script() {
  return {.steps = dice_.between(1, dice_.one_of({1, 10, 60})),
          .status = dice_.one_of({0, 0, 7}),
          .ignores_sigterm = dice_.one_in(4)};
}

void Users::launch() {
  const UserId uid = make_user();
  protocol::Post post = make_post();
  if (dice_.one_in(4)) post.listing.emplace();
  launch(uid, std::move(post), make_script());
}

void Users::launch(UserId uid, protocol::Post post, Script script) {
  apruns.emplace_back(host_, uid, std::move(post), script);
}

void Users::submit() {
  protocol::Submit request{make_post(), {.held = dice_.one_in(8), .retries = dice_.below(4) / 3}};
  protocol::JobOptions& options = request.options;
  options.array = dice_.one_of<const char*>({"", "", "1-3", "1-8", "1-5%2"});
  if (dice_.one_in(8)) options.begin = host_.agenda.wall_now() + dice_.up_to(2s);
  using enum protocol::After;
  const protocol::After after = dice_.one_of({success, end, start});
  if (!jobs.empty() && dice_.one_in(4)) options.dependencies = {{after, {dice_.pick(jobs)}}};
  const bool may_be_cancelled = !options.dependencies.empty() && after == success;
  command(make_user(), request, [this, may_be_cancelled](const protocol::FromDaemon& reply) {
    const auto* submitted = std::get_if<protocol::Submitted>(&reply);
    if (submitted == nullptr) return;
    host_.referee.note_acknowledged(jobs.emplace_back(submitted->id));
    if (may_be_cancelled) host_.referee.excuse(submitted->id);
  });
}

void Users::command(UserId uid, protocol::ToDaemon request, Answered answered) {
  const pid_t pid = host_.kernel.spawn(uid);
  const ConnectionPtr connection =
      host_.connect(pid, [this, pid, answered = std::move(answered)](const auto& message) {
        if (message && std::holds_alternative<protocol::Progress>(*message)) return;
        host_.kernel.end(pid);
        if (message && answered) answered(*message);
      });
  if (!connection) return host_.kernel.end(pid);
  connection->send(std::move(request));
  host_.agenda.when([this, pid] { return !host_.is_alive(pid); },
                    [connection] { connection->hang_up(); });
}

}  // namespace psched::daemon::simulation

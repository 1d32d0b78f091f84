#include "psched/slurm_plugin/step_task.h"

#include <thread>

#include "kernel_iface/clock.h"
#include "kernel_iface/process.h"
#include "psched/client/connection.h"
#include "psched/protocol/process_limits.h"

namespace psched::slurm_plugin {
namespace {

// Long enough for a restart.
constexpr Duration kOutageTimeout = std::chrono::seconds(10);
constexpr Duration kRetry = std::chrono::milliseconds(50);

struct Admission {
  Apid apid{};
  protocol::Start start;
};

Admission await_start(client::Connection& daemon) {
  Admission admission;
  for (;;) {
    protocol::FromDaemon message = daemon.receive();
    if (const auto* posted = std::get_if<protocol::Posted>(&message)) {
      admission.apid = posted->apid;
    } else if (const auto* failure = std::get_if<protocol::Failure>(&message)) {
      throw client::Refusal(*failure);
    } else if (const auto* cancelled = std::get_if<protocol::Cancelled>(&message)) {
      throw Error("the step was withdrawn by signal {} before it started", cancelled->signal);
    } else if (auto* start = std::get_if<protocol::Start>(&message)) {
      admission.start = std::move(*start);
      return admission;
    }
  }
}

Admission post_until_started(const protocol::RunDirectory& directory, const protocol::Post& post) {
  Time last_seen = kernel::now();
  for (;;) {
    std::optional<client::Connection> daemon;
    try {
      daemon = client::Connection::open(directory);
      daemon->send(post);
      return await_start(*daemon);
    } catch (const client::DaemonDown&) {
      if (daemon) last_seen = kernel::now();
      if (kernel::now() - last_seen > kOutageTimeout) throw;
    }
    std::this_thread::sleep_for(kRetry);
  }
}

}  // namespace

Apid join(const protocol::RunDirectory& directory, const Task& task) {
  // Slurm's binding would keep psched from placing the task. A cpuset still holds.
  constexpr Cpu kHighestCpu = 8191;
  kernel::set_affinity(0, CpuSet::range(0, kHighestCpu));

  const protocol::Post post{.request = {.parts = {{.pes = task.tasks_on_host, .depth = task.cpus}}},
                            .programs = {task.program},
                            .task = task.identity};
  const Admission admission = post_until_started(directory, post);
  const protocol::Start& start = admission.start;
  if (start.bind) kernel::set_affinity(0, CpuSet::of(start.places.at(task.identity.pe).cpus));
  protocol::apply_limits(start.limits);
  return admission.apid;
}

}  // namespace psched::slurm_plugin

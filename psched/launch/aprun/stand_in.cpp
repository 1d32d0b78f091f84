#include "psched/launch/aprun/stand_in.h"

#include <sys/wait.h>

#include "kernel_iface/clock.h"
#include "psched/launch/aprun/daemon_link.h"
#include "psched/launch/aprun/outcome.h"
#include "psched/launch/aprun/shepherd_link.h"
#include "psched/launch/common/warn.h"
#include "psched/protocol/runner.h"

namespace psched::launch {

void StandIn::run(pid_t shepherd, const protocol::CheckpointOrder& order) {
  const Apid apid = order.apid;
  const protocol::RestoreOrder& restore = order.restore.value();
  ShepherdLink link(shepherd, std::move(orders), std::move(reports));
  DaemonLink daemon(protocol::RunDirectory(order.run_directory), {}, apid,
                    [](const protocol::FromDaemon& message) {
                      const auto* notice = std::get_if<protocol::Notice>(&message);
                      if (notice != nullptr && (notice->fatal || notice->urgent))
                        warn(notice->text);
                    });
  daemon.assume_started();
  Outcome outcome;
  while (!link.ending()) {
    Poller poller;
    daemon.watch(poller);
    link.watch(poller, [&](const Report& report) {
      if (report.kind == Report::failed) {
        const std::string sentence = outcome.failed(report, restore.limits);
        if (!restore.quiet || !speaks_for_itself(report, order.places.size(), restore.limits))
          warn(sentence);
      }
      if (report.kind == Report::aborted) warn(outcome.aborted(report));
      if (report.kind == Report::unfinalized) warn(outcome.unfinalized(report));
    });
    poller.wait();
    if (link.is_stored()) return;
    daemon.retry();
  }

  const int ending = link.ending().value();
  if (WIFEXITED(ending) && WEXITSTATUS(ending) != 0) outcome.launch_failed();
  if (WIFSIGNALED(ending)) outcome.ended_by(WTERMSIG(ending));
  kernel::write_all(
      protocol::kNotesDescriptor,
      protocol::encode_note({apid, restore.index, kernel::wall_now(), outcome.status()}));
  daemon.finish({outcome.status(), outcome.ending()});
  if (!restore.quiet) kernel::write_all(STDERR_FILENO, outcome.summary(apid));
}

}  // namespace psched::launch

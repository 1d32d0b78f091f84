// psched_criu: makes and restores checkpoint images, for the daemon.
#include <fcntl.h>
#include <sys/stat.h>

#include <csignal>

#include "config/error.h"
#include "kernel_iface/self_identity.h"
#include "psched/criu/daemon_line.h"
#include "psched/criu/dump.h"
#include "psched/criu/restore.h"
#include "psched/criu/trial.h"
#include "psched/protocol/runner.h"

namespace psched::criu {
namespace {

void prepare_process() {
  kernel::become({.uid = 0, .groups = {0}});
  umask(077);
  // A daemon that is gone, and an image past its limit, are errors like any other.
  for (const int signal : {SIGPIPE, SIGXFSZ}) std::ignore = std::signal(signal, SIG_IGN);
  fcntl(protocol::kNotesDescriptor, F_SETFD, FD_CLOEXEC);
}

void carry_out(const protocol::CheckpointOrder& order) {
  if (order.dump) {
    prove_once(order.criu, order.run_directory);
    return dump(order);
  }
  if (order.restore) return restore(order);
  tell_daemon({.stage = protocol::CheckpointStage::done, .text = prove(order.criu)});
}

int run() {
  if (fcntl(protocol::kNewsDescriptor, F_SETFD, FD_CLOEXEC) != 0) {
    kernel::write_all(STDERR_FILENO, "psched_criu: only psched starts this; see psmgr(1)\n");
    return 2;
  }
  try {
    prepare_process();
    const auto order =
        protocol::decode_checkpoint_order(kernel::read_all(STDIN_FILENO).value_or(""));
    dup2(kernel::Descriptor::open("/dev/null", O_RDWR).get(), STDIN_FILENO);
    carry_out(order);
    return 0;
  } catch (const std::exception& error) {
    tell_daemon({.stage = protocol::CheckpointStage::failed, .text = error.what()});
    return 1;
  }
}

}  // namespace
}  // namespace psched::criu

int main(int argc, char** argv) {
  const bool is_trial = argc == 2 && std::string_view(argv[1]) == psched::criu::kTrialArgument;
  return is_trial ? psched::criu::be_trial_process() : psched::criu::run();
}

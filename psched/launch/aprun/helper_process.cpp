#include "psched/launch/aprun/helper_process.h"

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <thread>

#include "config/error.h"
#include "kernel_iface/self_process.h"

namespace psched::launch {

HelperProcess::HelperProcess(const char* name, pid_t group, std::vector<int> kept,
                             const std::function<void(int socket)>& body) {
  auto pair = kernel::SocketPair::open(SOCK_SEQPACKET);
  pid_ = fork();
  if (pid_ < 0) throw_errno("cannot start {}", name);
  if (pid_ == 0) {
    kernel::block_all_signals();
    kernel::set_process_name(name);
    kept.push_back(pair.theirs.get());
    kernel::close_all_except(kept);
    try {
      body(pair.theirs.get());
    } catch (const std::exception&) {
      _exit(1);
    }
    _exit(0);
  }
  setpgid(pid_, group);
  socket_ = std::move(pair.ours);
}

HelperProcess::~HelperProcess() {
  socket_.close();
  // A SIGSTOP for the PEs' group stops its members from outside the apteam too.
  kill(pid_, SIGCONT);
  waitpid(pid_, nullptr, 0);
}

void remove_when_done(int socket, const std::string& directory) {
  char nothing = 0;
  while (read(socket, &nothing, 1) > 0) continue;
  // If aprun was killed, the application is still dying, and may yet make files or the directory.
  constexpr int kAttempts = 20;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    std::error_code error;
    if (std::filesystem::remove_all(directory, error) > 0 && !error) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

}  // namespace psched::launch

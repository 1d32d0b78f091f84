#include "psched/launch/pmix/door.h"

#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <thread>

#include "kernel_iface/self_loopback.h"

namespace psched::launch::pmix {
namespace {

struct Door {
  int listener = -1;
  std::function<void()> prepare;
  bool taken = false;
  std::atomic<bool> open = false;
};

Door& the_door() {
  static Door door;
  return door;
}

}  // namespace

void keep_door(int listener, std::function<void()> prepare) {
  the_door().listener = listener;
  the_door().prepare = std::move(prepare);
}

void open_door() { the_door().open = true; }

bool door_is_kept() { return the_door().taken; }

}  // namespace psched::launch::pmix

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved.

extern "C" int listen(int socket, int /*backlog*/) noexcept {
  auto& door = psched::launch::pmix::the_door();
  door.taken = dup2(door.listener, socket) == socket;
  return door.taken ? 0 : -1;
}

extern "C" int accept(int socket, sockaddr* address, socklen_t* size) {
  if (!psched::launch::pmix::the_door().open) {
    // From release 5 on, PMIx_server_init needs this thread in order to finish.
    std::this_thread::sleep_for(std::chrono::microseconds(200));
    errno = EAGAIN;
    return -1;
  }
  psched::kernel::Descriptor client(accept4(socket, address, size, SOCK_CLOEXEC));
  if (client && psched::kernel::loopback_peer(client.get()) == geteuid()) {
    psched::launch::pmix::the_door().prepare();
    return client.release();
  }
  if (client || errno == ECONNABORTED) {
    client.close();
    // Any other failure would make libpmix stop listening.
    errno = EAGAIN;
  }
  return -1;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)

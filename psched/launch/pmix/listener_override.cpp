#include "psched/launch/pmix/listener_override.h"

#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <thread>

#include "config/error.h"
#include "kernel_iface/self_loopback.h"

namespace psched::launch::pmix {
namespace {

struct Override {
  int listener = -1;
  int only_client = -1;
  std::function<void()> prepare;
  bool taken = false;
  std::atomic<bool> open = false;
};

Override& the_override() {
  static Override state;
  return state;
}

}  // namespace

void override_listener(int listener, std::function<void()> prepare) {
  the_override().listener = listener;
  the_override().prepare = std::move(prepare);
}

void override_listener_for(int client, std::function<void()> prepare) {
  // It polls readable once, as a listener with one client would.
  const int listener = eventfd(1, EFD_CLOEXEC | EFD_NONBLOCK);
  if (listener < 0) throw_errno("cannot serve a client");
  the_override().only_client = client;
  override_listener(listener, std::move(prepare));
}

void start_accepting() { the_override().open = true; }

bool listener_is_overridden() { return the_override().taken; }

}  // namespace psched::launch::pmix

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved.

extern "C" int listen(int socket, int /*backlog*/) noexcept {
  auto& state = psched::launch::pmix::the_override();
  state.taken = dup2(state.listener, socket) == socket;
  return state.taken ? 0 : -1;
}

extern "C" int accept(int socket, sockaddr* address, socklen_t* size) {
  if (!psched::launch::pmix::the_override().open) {
    // From release 5 on, PMIx_server_init needs this thread in order to finish.
    std::this_thread::sleep_for(std::chrono::microseconds(200));
    errno = EAGAIN;
    return -1;
  }
  if (const auto& state = psched::launch::pmix::the_override(); state.only_client >= 0) {
    if (eventfd_t count = 0; eventfd_read(socket, &count) != 0) return -1;
    state.prepare();
    return dup(state.only_client);
  }
  psched::kernel::Descriptor client(accept4(socket, address, size, SOCK_CLOEXEC));
  if (client && psched::kernel::loopback_peer(client.get()) == geteuid()) {
    psched::launch::pmix::the_override().prepare();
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

// Makes libpmix serve the shepherd's port, and only to our own user. This program defines listen()
// and accept(), which the dynamic linker prefers to the C library's.
//
// libpmix offers no other way, in releases 4.2.2, 4.2.9, 5.0.9 and 6.1.0:
// - pmix_server_module_t::listener is the documented hook for this, but nothing calls it.
// - Its only transport is TCP, where its `native` security takes the uid that a client claims.
// - It reads a new client's handshake on its one event thread, blocking, before it checks any
//   credential. So whoever can connect can stall the application, whatever the security module.
// A relay in front of it would not help, since its own port would still be open to every user.
#pragma once

#include <functional>

namespace psched::launch::pmix {

// Call before PMIx_server_init. libpmix will then serve `listener`. `prepare` is called on
// libpmix's listening thread before each client is handed over.
void override_listener(int listener, std::function<void()> prepare);
// The same, but libpmix will serve this one client, which has been accepted already.
void override_listener_for(int client, std::function<void()> prepare);
// Call after it. Until then clients are left waiting.
void start_accepting();

// After PMIx_server_init: false if libpmix listens by some other call, and so is open to everyone.
bool listener_is_overridden();

}  // namespace psched::launch::pmix

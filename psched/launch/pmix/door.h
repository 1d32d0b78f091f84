// Decides where libpmix listens and whom it lets in. Left alone it opens a port of its own, and
// believes whatever a client says about its user. It has no hook for either, so this program
// defines listen() and accept(), which the dynamic linker prefers to the C library's.
#pragma once

#include <functional>

namespace psched::launch::pmix {

// Call before PMIx_server_init. libpmix will then serve `listener`, and only to our own user.
// `prepare` is called on libpmix's listening thread before each client is handed over.
void keep_door(int listener, std::function<void()> prepare);
// Call after it. Until then clients are left waiting.
void open_door();

// After PMIx_server_init: whether libpmix did take our port, and not one without a keeper.
bool door_is_kept();

}  // namespace psched::launch::pmix

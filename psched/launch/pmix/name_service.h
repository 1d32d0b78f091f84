// PMIx's publish and lookup, within one application. Open MPI needs them to connect two worlds.
#pragma once

#include <pmix_server.h>

namespace psched::launch::pmix {

void offer_name_service(pmix_server_module_t& module);

}  // namespace psched::launch::pmix

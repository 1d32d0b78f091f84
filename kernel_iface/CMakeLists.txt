pkg_check_modules(hwloc REQUIRED IMPORTED_TARGET hwloc>=2.0)
pkg_check_modules(numa REQUIRED IMPORTED_TARGET numa)
pkg_check_modules(cgroup IMPORTED_TARGET libcgroup)

# Two targets, so that a client loads none of the daemon's libraries.
file(GLOB daemon_sources CONFIGURE_DEPENDS *.cpp)
file(GLOB client_sources CONFIGURE_DEPENDS descriptor.cpp ownership.cpp process.cpp session.cpp self_*.cpp)
list(REMOVE_ITEM daemon_sources ${client_sources})

psched_library(psched_kernel SOURCES ${client_sources} USES psched_config Threads::Threads)
psched_library(psched_apteams SOURCES ${daemon_sources}
               USES psched_kernel PkgConfig::hwloc PkgConfig::numa)
if(cgroup_FOUND)
  target_link_libraries(psched_apteams PUBLIC PkgConfig::cgroup)
  target_compile_definitions(psched_apteams PRIVATE PSCHED_HAS_LIBCGROUP)
endif()

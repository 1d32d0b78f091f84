pkg_check_modules(hwloc REQUIRED IMPORTED_TARGET hwloc>=2.9)
pkg_check_modules(numa REQUIRED IMPORTED_TARGET numa>=2.0.16)
pkg_check_modules(cgroup REQUIRED IMPORTED_TARGET libcgroup>=2.0)

# Two targets, so that a client loads none of the daemon's libraries.
file(GLOB daemon_sources CONFIGURE_DEPENDS *.cpp)
file(GLOB client_sources CONFIGURE_DEPENDS descriptor.cpp ownership.cpp process.cpp session.cpp self_*.cpp)
list(REMOVE_ITEM daemon_sources ${client_sources})

psched_library(psched_kernel SOURCES ${client_sources} USES psched_config)
psched_library(psched_apteams SOURCES ${daemon_sources}
               USES psched_kernel PkgConfig::hwloc PkgConfig::numa PkgConfig::cgroup)

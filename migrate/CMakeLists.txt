file(GLOB balancer_sources CONFIGURE_DEPENDS balancer*.cpp)
psched_library(psched_balancer SOURCES ${balancer_sources} USES psched_gang)
psched_library(psched_mover SOURCES floating.cpp mover.cpp pins.cpp
               USES psched_gang psched_apteams PkgConfig::tbb)

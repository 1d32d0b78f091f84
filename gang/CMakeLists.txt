file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
psched_library(psched_gang SOURCES ${sources} USES psched_config)

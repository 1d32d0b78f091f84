# The parts that make no system call, which the unit tests and the fuzzer link.
set(pure command_line.cpp cpu_list.cpp node_list.cpp options.cpp outcome.cpp pmi.cpp
         resizer.cpp roster.cpp)
psched_library(psched_aprun_core SOURCES ${pure} USES psched_protocol)

file(GLOB rest CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
list(REMOVE_ITEM rest ${pure} static_fmt.cpp)
psched_program(aprun SOURCES ${rest} USES psched_aprun_core psched_client Threads::Threads)
set_target_properties(aprun PROPERTIES UNITY_BUILD_BATCH_SIZE 0)

# Loading shared libraries is much of what a launch costs. Each release of fmt keeps other parts
# out of line.
if(fmt_VERSION MATCHES "^9\\." AND NOT PSCHED_SANITIZE)
  target_sources(aprun PRIVATE static_fmt.cpp)
  set_source_files_properties(static_fmt.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  set_target_properties(aprun PROPERTIES PSCHED_OWN_FMT ON SKIP_BUILD_RPATH ON)
  target_link_options(aprun PRIVATE -static-pie)
endif()

add_subdirectory(pmix)
add_dependencies(aprun psched_pmix)

# The parts that make no system call, which the unit tests and the fuzzer link.
set(pure command_line.cpp cpu_list.cpp node_list.cpp options.cpp outcome.cpp pmi.cpp
         resizer.cpp roster.cpp)
psched_library(psched_aprun_core SOURCES ${pure} USES psched_protocol)

file(GLOB rest CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
list(REMOVE_ITEM rest ${pure})
psched_program(aprun SOURCES ${rest} USES psched_aprun_core psched_client Threads::Threads)
set_target_properties(aprun PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
psched_link_statically(aprun -static-pie)

add_subdirectory(pmix)
add_dependencies(aprun psched_pmix)

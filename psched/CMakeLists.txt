add_library(psched_static_fmt OBJECT static_fmt.cpp)
set_target_properties(psched_static_fmt PROPERTIES EXCLUDE_FROM_ALL ON)

# psched_link_statically(PROGRAM OPTION...): loading shared libraries is most of what a short command
# costs. static_fmt.cpp suits fmt 9; each release keeps other parts out of line.
function(psched_link_statically program)
  if(fmt_VERSION MATCHES "^9\\." AND NOT PSCHED_SANITIZE)
    target_link_libraries(${program} PRIVATE psched_static_fmt)
    target_link_options(${program} PRIVATE ${ARGN})
    set_target_properties(${program} PROPERTIES PSCHED_OWN_FMT ON SKIP_BUILD_RPATH ON)
  endif()
endfunction()

psched_subfolders()

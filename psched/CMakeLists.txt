include(CheckCXXSourceRuns)

# Has TARGET, and each library of ours that it links, compile fmt in.
function(psched_compile_fmt_in target)
  get_target_property(imported ${target} IMPORTED)
  if(imported)
    return()
  endif()
  set_target_properties(${target} PROPERTIES PSCHED_FMT_HEADER_ONLY ON)
  get_target_property(libraries ${target} LINK_LIBRARIES)
  foreach(library IN LISTS libraries)
    if(TARGET "${library}")
      psched_compile_fmt_in(${library})
    endif()
  endforeach()
endfunction()

# psched_link_statically(PROGRAM OPTION...): loading shared libraries is most of what a short command
# costs. Distributions ship no libfmt.a, so such a program takes fmt's header-only form. That adds
# seconds to every file that is compiled, which is why the other targets keep to the shared library.
function(psched_link_statically program)
  if(PSCHED_SANITIZE OR CMAKE_CROSSCOMPILING)
    return()
  endif()
  # Some systems lack libc.a. Some compilers always add a run path, with which a static PIE crashes.
  string(MAKE_C_IDENTIFIER "PSCHED_RUNS_WITH${ARGN}" runs)
  set(CMAKE_REQUIRED_LINK_OPTIONS ${ARGN})
  check_cxx_source_runs("int main() { delete new int; }" ${runs})
  if(NOT ${runs})
    message(STATUS "${program} is linked dynamically, and starts more slowly: ${ARGN} does not work")
    return()
  endif()
  target_link_options(${program} PRIVATE ${ARGN})
  if(-static-pie IN_LIST ARGN)
    set_target_properties(${program} PROPERTIES SKIP_BUILD_RPATH ON)
    # Before glibc 2.34, libstdc++'s weak references would leave most of libpthread out.
    target_link_libraries(${program} PRIVATE -Wl,--whole-archive,-lpthread,--no-whole-archive)
  endif()
  set_property(GLOBAL APPEND PROPERTY PSCHED_STATIC_PROGRAMS ${program})
endfunction()

psched_subfolders()

get_property(programs GLOBAL PROPERTY PSCHED_STATIC_PROGRAMS)
foreach(program IN LISTS programs)
  psched_compile_fmt_in(${program})
endforeach()

pkg_check_modules(pmix IMPORTED_TARGET pmix>=4.2)
if(NOT pmix_FOUND)
  message(WARNING "Without PMIx 4.2 or later, aprun will refuse Open MPI's programs. "
                  "Install it, or run scripts/portable, which brings its own")
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
psched_program(psched_pmix SOURCES ${sources}
               USES psched_launch_mpi PkgConfig::pmix Threads::Threads)
add_dependencies(aprun psched_pmix)
psched_uses_runtime_folder(psched_pmix)
# libpmix is to call our listen() and accept(); see listener_override.h.
target_link_options(psched_pmix PRIVATE
                    LINKER:--export-dynamic-symbol=listen,--export-dynamic-symbol=accept)

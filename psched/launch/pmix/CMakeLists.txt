pkg_check_modules(pmix REQUIRED IMPORTED_TARGET pmix>=4.2)
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
psched_program(psched_pmix SOURCES ${sources}
               USES psched_launch_mpi PkgConfig::pmix Threads::Threads)
# libpmix is to call our listen() and accept(); see listener_override.h.
target_link_options(psched_pmix PRIVATE
                    LINKER:--export-dynamic-symbol=listen,--export-dynamic-symbol=accept)

find_package(spdlog 1.10 REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "main\\.cpp$")
psched_library(psched_daemon SOURCES ${sources}
               USES psched_apteams psched_balancer psched_mover psched_jobs psched_protocol
                    psched_store spdlog::spdlog Threads::Threads)
# Its files share most of their headers, so larger batches halve the time to build.
set_target_properties(psched_daemon PROPERTIES UNITY_BUILD_BATCH_SIZE 28)
psched_program(psched SOURCES main.cpp USES psched_daemon psched_cli)

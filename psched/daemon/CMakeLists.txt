find_package(spdlog 1.9 REQUIRED)

psched_library(psched_daemon USES psched_apteams psched_balancer psched_mover psched_allocations
                                  psched_protocol psched_database spdlog::spdlog Threads::Threads)
# Its files share most of their headers, so it is compiled in larger batches than the rest.
set_target_properties(psched_daemon PROPERTIES UNITY_BUILD_BATCH_SIZE 28)
psched_program(psched SOURCES main.cpp USES psched_daemon psched_cli)
add_dependencies(psched psched_criu psched_gpus)

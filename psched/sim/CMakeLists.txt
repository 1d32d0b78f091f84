find_package(nlohmann_json 3.10 REQUIRED)
find_package(ZLIB REQUIRED)

psched_library(psched_simulator USES psched_balancer psched_limits)
target_link_libraries(psched_simulator PRIVATE nlohmann_json::nlohmann_json PkgConfig::tbb ZLIB::ZLIB
                      Threads::Threads)
set_target_properties(psched_simulator PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
psched_program(psched_sim SOURCES main.cpp USES psched_simulator psched_cli)

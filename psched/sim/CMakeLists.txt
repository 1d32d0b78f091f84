find_package(nlohmann_json 3.11 REQUIRED)
find_package(TBB 2021.8 REQUIRED)
find_package(ZLIB 1.2.13 REQUIRED)

psched_library(psched_simulator USES psched_balancer psched_limits)
target_link_libraries(psched_simulator PRIVATE nlohmann_json::nlohmann_json TBB::tbb ZLIB::ZLIB)
set_target_properties(psched_simulator PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
psched_program(psched_sim SOURCES main.cpp USES psched_simulator psched_cli)

find_package(nlohmann_json 3.11 REQUIRED)
pkg_check_modules(LIBEDIT REQUIRED IMPORTED_TARGET libedit)

psched_library(psched_commands USES psched_api psched_cli)
target_link_libraries(psched_commands PRIVATE nlohmann_json::nlohmann_json PkgConfig::LIBEDIT)
set_target_properties(psched_commands PROPERTIES UNITY_BUILD_BATCH_SIZE 0)

foreach(command apkill apstat cnselect psmgr psview xtprocadmin)
  psched_program(${command} SOURCES ${command}_main.cpp USES psched_commands)
endforeach()

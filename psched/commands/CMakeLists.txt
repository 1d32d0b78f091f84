find_package(nlohmann_json 3.11 REQUIRED)
pkg_check_modules(LIBEDIT REQUIRED IMPORTED_TARGET libedit>=3.1)

# The prompt stays out, so that only psmgr loads libedit.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "(_main|prompt)\\.cpp$")
psched_library(psched_commands SOURCES ${sources} USES psched_api psched_cli)
target_link_libraries(psched_commands PRIVATE nlohmann_json::nlohmann_json)
set_target_properties(psched_commands PROPERTIES UNITY_BUILD_BATCH_SIZE 0)

foreach(command apkill apstat cnselect psview xtprocadmin)
  psched_program(${command} SOURCES ${command}_main.cpp USES psched_commands)
endforeach()
psched_program(psmgr SOURCES psmgr_main.cpp prompt.cpp USES psched_commands PkgConfig::LIBEDIT)

psched_link_statically(apstat -static-pie)
# libedit looks users up, which only a shared C library can.
psched_link_statically(psmgr -static-libstdc++ -static-libgcc)

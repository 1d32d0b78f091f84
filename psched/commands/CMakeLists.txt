find_package(nlohmann_json 3.10 REQUIRED)
pkg_check_modules(LIBEDIT REQUIRED IMPORTED_TARGET libedit)
find_library(UTF8PROC_LIBRARY NAMES libutf8proc.a utf8proc REQUIRED)  # apstat is static.

# The prompt stays out, so that only psmgr loads libedit. So do psview's inquiries: they look users
# up, which the static apstat cannot link.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "[/_](main|prompt|inquiries)\\.cpp$")
psched_library(psched_commands SOURCES ${sources} USES psched_api psched_cli)
target_link_libraries(psched_commands PRIVATE nlohmann_json::nlohmann_json ${UTF8PROC_LIBRARY})
set_target_properties(psched_commands PROPERTIES UNITY_BUILD_BATCH_SIZE 0)

psched_program(apkill SOURCES apkill/main.cpp USES psched_commands)
psched_program(apstat SOURCES apstat/main.cpp USES psched_commands)
psched_program(apwait SOURCES apwait/main.cpp USES psched_commands)
psched_program(cnselect SOURCES nodes/cnselect_main.cpp USES psched_commands)
psched_program(psmgr SOURCES psmgr/main.cpp psmgr/prompt.cpp USES psched_commands PkgConfig::LIBEDIT)
psched_program(psview SOURCES psview/main.cpp psview/inquiries.cpp USES psched_commands)
psched_program(xtprocadmin SOURCES nodes/xtprocadmin_main.cpp USES psched_commands)

psched_uses_runtime_folder(psmgr)
if(UTF8PROC_LIBRARY MATCHES "\\.a$")
  psched_link_statically(apstat -static-pie)
else()
  psched_link_statically(apstat -static-libstdc++ -static-libgcc)
endif()
# libedit looks users up, which only a shared C library can.
psched_link_statically(psmgr -static-libstdc++ -static-libgcc)

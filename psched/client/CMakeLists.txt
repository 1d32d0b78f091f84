# All that aprun needs.
psched_library(psched_client SOURCES connection.cpp mail.cpp personal_daemon.cpp queue.cpp
               user_service.cpp USES psched_protocol)

# The client library. The commands link it statically, which makes them start sooner.
psched_library(psched_api SOURCES api.cpp status.cpp USES psched_client)
target_include_directories(psched_api PUBLIC include)

add_library(psched_shared SHARED $<TARGET_OBJECTS:psched_api>)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/libpsched.map)
set_target_properties(psched_shared PROPERTIES OUTPUT_NAME psched EXPORT_NAME client
                      VERSION ${PROJECT_VERSION} SOVERSION 0 LINK_DEPENDS ${exports})
target_link_libraries(psched_shared PRIVATE psched_client)
target_link_options(psched_shared PRIVATE LINKER:--version-script=${exports})
if(PSCHED_PORTABLE)
  # The program that loads it brings the host's libstdc++, which may be older than ours.
  target_link_options(psched_shared PRIVATE -static-libstdc++)
  set_target_properties(psched_shared PROPERTIES PSCHED_FMT_HEADER_ONLY ON)
endif()
target_compile_features(psched_shared INTERFACE cxx_std_17)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/psched)
install(TARGETS psched_shared EXPORT psched INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/ TYPE INCLUDE)
install(DIRECTORY example/ DESTINATION ${CMAKE_INSTALL_DOCDIR}/examples/client)
install(EXPORT psched NAMESPACE psched:: FILE pschedConfig.cmake DESTINATION ${package_dir})

include(CMakePackageConfigHelpers)
write_basic_package_version_file(pschedConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/pschedConfigVersion.cmake DESTINATION ${package_dir})

# Paths relative to the file itself, so that it is right under any `cmake --install --prefix`.
file(RELATIVE_PATH pc_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(psched.pc.in psched.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/psched.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

psched_subfolders()

install(FILES systemd/psched.service systemd/psched-apteams.service
              systemd/psched-checkpoint.service DESTINATION lib/systemd/system)
install(FILES systemd/session-order.conf RENAME psched.conf
        DESTINATION lib/systemd/system/session-.scope.d)
# Desktop terminals, and tmux where it is built for systemd, have scopes of the user's own manager.
foreach(scope system/session user/tmux-spawn user/vte-spawn)
  install(FILES systemd/delegate.conf RENAME psched-delegate.conf
          DESTINATION lib/systemd/${scope}-.scope.d)
endforeach()
install(FILES systemd/logind.conf RENAME psched.conf DESTINATION lib/systemd/logind.conf.d)
install(FILES systemd/tmpfiles.conf RENAME psched.conf DESTINATION lib/tmpfiles.d)
install(FILES psched.conf needrestart.conf systemd/keep-off-managed-cpus.conf
        DESTINATION ${CMAKE_INSTALL_DATADIR}/psched)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/
        DESTINATION ${CMAKE_INSTALL_DOCDIR})
if(PSCHED_PORTABLE)
  install(PROGRAMS portable/install-service DESTINATION .)
  install(DIRECTORY hooks DESTINATION ${CMAKE_INSTALL_DATADIR}/psched USE_SOURCE_PERMISSIONS)
  install(FILES profile.sh DESTINATION ${CMAKE_INSTALL_DATADIR}/psched)
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_SOURCE_DIR}/debian/add_conffile.cmake)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_MAINTAINER "The psched maintainers")
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "criu, procps")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "Starts MPI and OpenMP programs at once on a shared machine, gives all the
processes of each their CPUs at the same moments, and moves them with their
memory to NUMA nodes that fall free.")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA debian/conffiles hooks/postinst hooks/prerm hooks/postrm)
list(TRANSFORM CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
include(CPack)

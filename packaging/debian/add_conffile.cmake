# Only the package has /etc/psched.conf: `cmake --install` writes nothing outside its prefix.
file(COPY ${CMAKE_CURRENT_LIST_DIR}/../psched.conf DESTINATION ${CPACK_TEMPORARY_DIRECTORY}/etc)

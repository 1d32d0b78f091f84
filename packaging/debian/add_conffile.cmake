# Only the package has files in /etc: `cmake --install` writes nothing outside its prefix.
set(etc ${CPACK_TEMPORARY_DIRECTORY}/etc)
file(COPY ${CMAKE_CURRENT_LIST_DIR}/../psched.conf DESTINATION ${etc})
file(COPY ${CMAKE_CURRENT_LIST_DIR}/../needrestart.conf DESTINATION ${etc}/needrestart/conf.d)
file(RENAME ${etc}/needrestart/conf.d/needrestart.conf ${etc}/needrestart/conf.d/psched.conf)
file(COPY ${CMAKE_CURRENT_LIST_DIR}/../profile.sh DESTINATION ${etc}/profile.d)
file(RENAME ${etc}/profile.d/profile.sh ${etc}/profile.d/psched.sh)

# bash-completion loads the file that has the command's name; all are links to one.
set(folder ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES psched.bash DESTINATION ${folder} RENAME psched)

file(STRINGS psched.bash commands REGEX "^_psched_commands=")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS psched.bash)
string(REGEX REPLACE ".*\\(psched (.*)\\)" "\\1" commands "${commands}")
separate_arguments(commands)
foreach(command IN LISTS commands)
  file(CREATE_LINK psched ${CMAKE_CURRENT_BINARY_DIR}/${command} SYMBOLIC)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${command} DESTINATION ${folder})
endforeach()

# A page is its command's --help, so that the options cannot go out of date, with the prose of
# NAME.SECTION.h2m around it.
find_program(HELP2MAN help2man)
if(NOT HELP2MAN OR CMAKE_CROSSCOMPILING OR PSCHED_SANITIZE)
  message(STATUS "No man pages: they need help2man, and commands that it can run")
  return()
endif()

file(GLOB proses CONFIGURE_DEPENDS *.[1-8].h2m)
set(common ${CMAKE_CURRENT_SOURCE_DIR}/common.h2m)
foreach(prose IN LISTS proses)
  cmake_path(GET prose STEM LAST_ONLY page)
  string(REGEX MATCH "^(.*)\\.(.)$" matched ${page})
  set(command ${CMAKE_MATCH_1})
  set(section ${CMAKE_MATCH_2})
  set(output ${PROJECT_BINARY_DIR}/man/man${section}/${page})
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/man/man${section})
  add_custom_command(
    OUTPUT ${output} DEPENDS ${command} ${prose} ${common}
    COMMAND ${HELP2MAN} --no-info --section=${section} "--source=psched ${PROJECT_VERSION}"
            --include=${prose} --include=${common} --output=${output} $<TARGET_FILE:${command}>)
  install(FILES ${output} DESTINATION ${CMAKE_INSTALL_MANDIR}/man${section})
  list(APPEND pages ${output})
endforeach()
add_custom_target(man_pages ALL DEPENDS ${pages})

# A wrong include fails the build.

# must_not_see(TARGET HEADER): a test that HEADER exists, and is not found on TARGET's include path.
function(must_not_see target header)
  if(NOT EXISTS ${PROJECT_SOURCE_DIR}/${header})
    message(SEND_ERROR "${header} has moved; name another header of its folder")
  endif()
  set(name ${target}.must_not_see.${header})
  set(folders "$<TARGET_PROPERTY:${target},INCLUDE_DIRECTORIES>")
  add_test(NAME ${name} COMMAND_EXPAND_LISTS
           COMMAND ${CMAKE_COMMAND} -E env LC_ALL=C ${CMAKE_CXX_COMPILER} -std=c++20 -x c++ -M
                   "-I$<JOIN:${folders},;-I>" -include ${header} /dev/null)
  set_tests_properties(${name} PROPERTIES
                       PASS_REGULAR_EXPRESSION "${header}(: No such file|' file not found)")
endfunction()

must_not_see(psched_gang kernel_iface/descriptor.h)
must_not_see(psched_daemon psched/allocation_commands/job_verbs.h)
must_not_see(psched_launch_options kernel_iface/descriptor.h)
must_not_see(psched_launch_shepherd psched/client/connection.h)
must_not_see(psched_simulator psched/protocol/messages.h)
if(TARGET spank_psched)
  must_not_see(spank_psched psched/launch/aprun/launcher.h)
endif()

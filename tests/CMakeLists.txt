find_package(GTest 1.12 REQUIRED)
find_library(RAPIDCHECK rapidcheck REQUIRED)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

# Before glibc 2.34 these were libraries of their own.
link_libraries(Threads::Threads rt ${CMAKE_DL_LIBS})

add_custom_target(unit_tests)

# psched_unit_tests(NAME target...): the .cpp files here and below as one GoogleTest program. They
# include this folder's headers, and those of unit/support, by their bare names.
function(psched_unit_tests name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${name}_test ${sources})
  target_include_directories(${name}_test PRIVATE . ${PROJECT_SOURCE_DIR}/tests/unit/support)
  set_target_properties(${name}_test PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
  target_link_libraries(${name}_test PRIVATE ${ARGN} GTest::gmock_main ${RAPIDCHECK})
  target_compile_definitions(${name}_test PRIVATE PSCHED_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  # The code under test is optimised; optimising the assertions only slows the build.
  target_compile_options(${name}_test PRIVATE -O0)
  add_test(NAME ${name} COMMAND ${name}_test --gtest_brief=1)
  add_dependencies(unit_tests ${name}_test)
endfunction()

psched_subfolders()

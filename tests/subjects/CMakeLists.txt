# Programs for the daemon's tests to slice, move and measure.
set(CMAKE_UNITY_BUILD OFF)

foreach(name barriers grow hog intervals pauses team)
  add_executable(${name} ${name}.c)
  target_compile_definitions(${name} PRIVATE _GNU_SOURCE)
endforeach()
foreach(name barriers team)
  target_compile_options(${name} PRIVATE -fopenmp)
  target_link_options(${name} PRIVATE -fopenmp)
endforeach()

add_library(slow_directory MODULE slow_directory.c)
target_compile_definitions(slow_directory PRIVATE _GNU_SOURCE)
set_target_properties(slow_directory PROPERTIES PREFIX ""
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})

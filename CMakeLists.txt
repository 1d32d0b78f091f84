cmake_minimum_required(VERSION 3.22)
project(psched VERSION 0.2.0 LANGUAGES C CXX
        DESCRIPTION "Gang scheduler and migration engine for shared Linux machines")

# Here and in each find_package(), the minimum is what the code needs; see CONTRIBUTING.md.
set(oldest_GNU 11)
set(oldest_Clang 14)
set(oldest ${oldest_${CMAKE_CXX_COMPILER_ID}})
if(oldest AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS oldest)
  message(FATAL_ERROR "${CMAKE_CXX_COMPILER} is version ${CMAKE_CXX_COMPILER_VERSION}. psched needs "
                      "g++ ${oldest_GNU} or clang++ ${oldest_Clang}, or later: name one in CXX, or run scripts/portable")
endif()

option(PSCHED_TESTS "Build the tests and benchmarks" ON)
option(PSCHED_WERROR "Treat compiler warnings as errors" OFF)
option(PSCHED_PORTABLE "Build for scripts/portable, which brings the libraries along" OFF)
set(PSCHED_SANITIZE "" CACHE STRING "Sanitizers to build with, as -fsanitize spells them")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# Parsing the libraries' headers once for a folder, not once for a file, makes a cold build and
# clang-tidy several times faster. `scripts/lint includes` checks that each file also stands alone.
option(CMAKE_UNITY_BUILD "Compile each target's files together" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 12)

add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion
                    -Wno-missing-field-initializers $<$<BOOL:${PSCHED_WERROR}>:-Werror>
                    -fstack-protector-strong -fno-semantic-interposition -ffunction-sections)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_compile_options(-mpopcnt)  # Sets of CPUs are counted all the time. Any x86 since 2008 has it.
endif()
add_link_options(LINKER:--as-needed,--gc-sections,-z,relro)
if(PSCHED_SANITIZE)
  # GCC warns of every fence under TSan; ours order memory between processes, which it cannot see.
  add_compile_options(-fsanitize=${PSCHED_SANITIZE} -fno-sanitize-recover=all -g1
                      $<$<CXX_COMPILER_ID:GNU>:-Wno-tsan>)
  add_link_options(-fsanitize=${PSCHED_SANITIZE})
endif()

include(GNUInstallDirs)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
if(NOT DEFINED CMAKE_POLICY_DEFAULT_CMP0167)
  set(CMAKE_POLICY_DEFAULT_CMP0167 NEW)  # From CMake 3.30 on, Boost is found by its own files.
endif()
find_package(Boost 1.74 REQUIRED)
find_package(fmt 8.1 REQUIRED)
pkg_check_modules(tbb REQUIRED IMPORTED_TARGET tbb>=2020)

include(cmake/targets.cmake)

foreach(folder config gang limits kernel_iface migrate pbsif psched packaging)
  add_subdirectory(${folder})
endforeach()
if(PSCHED_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

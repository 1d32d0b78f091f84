# How a folder becomes a target.
#
# The source tree is on no include path. Each folder has a view in the build tree, which holds only
# a link to that folder, and a target gets the views of what it uses. So a header of any other
# folder is not found, and a wrong include fails the build.

# psched_folder_view(VARIABLE): makes this folder's view, and sets VARIABLE to its path.
function(psched_folder_view variable)
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  string(MAKE_C_IDENTIFIER ${folder} name)
  set(view ${PROJECT_BINARY_DIR}/include/${name})
  cmake_path(GET folder PARENT_PATH parent)
  file(MAKE_DIRECTORY ${view}/${parent})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${view}/${folder} SYMBOLIC)
  set(${variable} ${view} PARENT_SCOPE)
endfunction()

# psched_library(NAME [SOURCES file...] [USES target...]): a static library of this folder. Unless
# told otherwise it has every .cpp file here and below but the *main.cpp; with none, just headers.
function(psched_library name)
  cmake_parse_arguments(arg "" "" "SOURCES;USES" ${ARGN})
  if(NOT arg_SOURCES)
    file(GLOB_RECURSE arg_SOURCES CONFIGURE_DEPENDS *.cpp)
    list(FILTER arg_SOURCES EXCLUDE REGEX "[/_]main\\.cpp$")
  endif()
  if(arg_SOURCES)
    add_library(${name} STATIC ${arg_SOURCES})
    set(scope PUBLIC)
  else()
    add_library(${name} INTERFACE)
    set(scope INTERFACE)
  endif()
  psched_folder_view(view)
  target_include_directories(${name} ${scope} ${view})
  target_link_libraries(${name} ${scope} ${arg_USES})
endfunction()

# psched_program(NAME SOURCES file... USES target...): an installed command.
function(psched_program name)
  cmake_parse_arguments(arg "" "" "SOURCES;USES" ${ARGN})
  add_executable(${name} ${arg_SOURCES})
  psched_folder_view(view)
  target_include_directories(${name} PRIVATE ${view})
  target_link_libraries(${name} PRIVATE ${arg_USES})
  install(TARGETS ${name})
endfunction()

# psched_uses_runtime_folder(PROGRAM): tells it where the portable archive keeps its libraries' files.
function(psched_uses_runtime_folder program)
  if(PSCHED_PORTABLE)
    target_compile_definitions(${program} PRIVATE PSCHED_RUNTIME_FOLDER="/../lib/psched/runtime")
  endif()
endfunction()

# Adds each subfolder that has a CMakeLists.txt.
macro(psched_subfolders)
  file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH subfolder)
    add_subdirectory(${subfolder})
  endforeach()
endmacro()

# Stand-ins for NVIDIA's two libraries. tests/e2e/helpers/gpus.py sets them up.
set(CMAKE_UNITY_BUILD OFF)

foreach(name nvidia-ml cuda)
  string(MAKE_C_IDENTIFIER ${name} source)
  add_library(${name} SHARED ${source}.cpp)
  set_target_properties(${name} PROPERTIES SOVERSION 1 CXX_VISIBILITY_PRESET default
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/gpu_libraries)
endforeach()

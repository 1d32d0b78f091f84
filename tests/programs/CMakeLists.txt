# What the end-to-end tests and the benchmarks launch.
set(CMAKE_UNITY_BUILD OFF)

add_custom_target(test_programs)
foreach(name spin duty crash old_kernel)
  add_executable(${name} ${name}.c)
  add_dependencies(test_programs ${name})
endforeach()

# One of each for every MPI that is installed, as NAME.mpich and NAME.openmpi.
foreach(source hello.c allreduce.c mishap.c probe_cost.c relay.c
               ${PROJECT_SOURCE_DIR}/psched/adapt/heat.c)
  cmake_path(GET source STEM name)
  foreach(mpi mpich openmpi)
    if(TARGET psched_adapt_${mpi})
      add_executable(${name}.${mpi} ${source})
      # It brings that MPI with it, and adds nothing to a program that does not call it.
      target_link_libraries(${name}.${mpi} PRIVATE psched_adapt_${mpi})
      add_dependencies(test_programs ${name}.${mpi})
    endif()
  endforeach()
endforeach()

# What the end-to-end tests and the benchmarks launch.
pkg_check_modules(mpich IMPORTED_TARGET mpich)
pkg_check_modules(openmpi IMPORTED_TARGET ompi-c)

add_executable(spin spin.c)
add_custom_target(test_programs DEPENDS spin)

foreach(mpi mpich openmpi)
  if(${mpi}_FOUND)
    foreach(name hello allreduce mishap)
      add_executable(${name}.${mpi} ${name}.c)
      target_link_libraries(${name}.${mpi} PRIVATE PkgConfig::${mpi})
      set_target_properties(${name}.${mpi} PROPERTIES UNITY_BUILD OFF)
      add_dependencies(test_programs ${name}.${mpi})
    endforeach()
  endif()
endforeach()

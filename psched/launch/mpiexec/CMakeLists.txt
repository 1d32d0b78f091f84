psched_library(psched_launch_mpiexec USES psched_config)
psched_program(psched_mpiexec SOURCES main.cpp USES psched_launch_mpiexec psched_kernel)

# The usual names are in a folder of their own, so they hide an MPI's only where a site wants that.
set(folder ${CMAKE_INSTALL_LIBEXECDIR}/psched/mpi/bin)
file(RELATIVE_PATH installed ${CMAKE_INSTALL_FULL_LIBEXECDIR}/psched/mpi/bin
     ${CMAKE_INSTALL_FULL_BINDIR}/psched_mpiexec)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/mpi/bin)
foreach(name mpiexec mpirun)
  file(CREATE_LINK ../../bin/psched_mpiexec ${PROJECT_BINARY_DIR}/mpi/bin/${name} SYMBOLIC)
  file(CREATE_LINK ${installed} ${CMAKE_CURRENT_BINARY_DIR}/${name} SYMBOLIC)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${name} DESTINATION ${folder})
endforeach()

# wire.h, for the shepherd.
psched_library(psched_adapt_wire)

# MPICH and Open MPI share no ABI, so the library is built once for each that is installed.
file(RELATIVE_PATH prefix_from_pc /prefix/${CMAKE_INSTALL_LIBDIR}/pkgconfig /prefix)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_UNITY_BUILD OFF)

function(adapt_library mpi module)
  pkg_check_modules(${mpi} IMPORTED_TARGET ${module})
  if(NOT ${mpi}_FOUND)
    return()
  endif()
  add_library(psched_adapt_${mpi} STATIC adapt.c)
  target_include_directories(psched_adapt_${mpi} PUBLIC .)
  target_link_libraries(psched_adapt_${mpi} PUBLIC PkgConfig::${mpi})
  configure_file(psched-adapt.pc.in psched-adapt-${mpi}.pc @ONLY)
  install(TARGETS psched_adapt_${mpi})
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/psched-adapt-${mpi}.pc
          DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

adapt_library(mpich mpich)
adapt_library(openmpi ompi-c)
install(FILES psched_adapt.h TYPE INCLUDE)
# For an MPI that was not there at the build, as with the portable archive.
install(FILES adapt.c wire.h DESTINATION ${CMAKE_INSTALL_DATADIR}/psched/adapt)
install(FILES heat.c DESTINATION ${CMAKE_INSTALL_DOCDIR}/examples)

psched_library(psched_slurm_commands USES psched_launch_aprun)
set_target_properties(psched_slurm_commands PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
psched_program(psched_slurm SOURCES main.cpp USES psched_slurm_commands)

# Slurm's names are in a folder of their own, so they hide a real Slurm only where that is wanted.
set(folder ${CMAKE_INSTALL_LIBEXECDIR}/psched/slurm/bin)
file(RELATIVE_PATH installed ${CMAKE_INSTALL_FULL_LIBEXECDIR}/psched/slurm/bin
     ${CMAKE_INSTALL_FULL_BINDIR}/psched_slurm)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/slurm/bin)
# The commands find that folder by the same path from a build as from an installation.
file(RELATIVE_PATH from_bin ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBEXECDIR}/psched)
target_compile_definitions(psched_slurm_commands PRIVATE PSCHED_SLURM_BIN="${from_bin}/slurm/bin")
file(MAKE_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${from_bin})
file(CREATE_LINK ${PROJECT_BINARY_DIR}/slurm ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${from_bin}/slurm SYMBOLIC)
foreach(name sacct sacctmgr salloc sbatch scancel scontrol sinfo squeue srun sstat)
  file(CREATE_LINK ../../bin/psched_slurm ${PROJECT_BINARY_DIR}/slurm/bin/${name} SYMBOLIC)
  file(CREATE_LINK ${installed} ${CMAKE_CURRENT_BINARY_DIR}/${name} SYMBOLIC)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${name} DESTINATION ${folder})
endforeach()

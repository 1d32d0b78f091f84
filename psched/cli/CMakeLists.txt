find_package(CLI11 2.1 REQUIRED)
psched_library(psched_cli USES psched_config)
target_link_libraries(psched_cli PRIVATE CLI11::CLI11)
# CLI11 runs once for each program, and takes twice as long to compile at -O2.
target_compile_options(psched_cli PRIVATE -O1)

find_package(CLI11 2.1 REQUIRED)
psched_library(psched_cli USES psched_config)
target_link_libraries(psched_cli PRIVATE CLI11::CLI11)
# CLI11 runs once for each program, and takes twice as long to compile at -O2. A build that is not
# optimised at all stays so.
target_compile_options(psched_cli PRIVATE $<$<CONFIG:Release,RelWithDebInfo>:-O1>)

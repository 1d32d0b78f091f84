psched_library(psched_launch_aprun USES psched_launch_shepherd psched_client)

psched_program(aprun SOURCES main.cpp USES psched_launch_aprun)
psched_link_statically(aprun -static-pie)

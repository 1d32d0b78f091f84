# It has no psched_client: only aprun speaks to the daemon.
psched_library(psched_launch_shepherd
               USES psched_launch_mpi psched_launch_options psched_protocol Threads::Threads)

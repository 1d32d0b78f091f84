psched_library(psched_jobs SOURCES jobs.cpp sessions.cpp USES psched_job_table psched_protocol)

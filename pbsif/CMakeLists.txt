# Apart from the rest, so that the daemon links no XML parser.
psched_library(psched_job_table SOURCES job_table.cpp job_table_file.cpp resources.cpp
               USES psched_limits)
target_include_directories(psched_job_table PUBLIC ${PROJECT_SOURCE_DIR})

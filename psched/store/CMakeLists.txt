find_package(SQLite3 3.40 REQUIRED)

psched_library(psched_store USES psched_protocol SQLite::SQLite3)

find_package(SQLite3 REQUIRED)

psched_library(psched_store USES psched_protocol SQLite::SQLite3)

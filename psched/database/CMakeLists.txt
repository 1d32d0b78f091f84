find_package(SQLite3 3.32 REQUIRED)

# Newer releases of CMake rename the target, and warn of the old name.
if(NOT TARGET SQLite3::SQLite3)
  add_library(SQLite3::SQLite3 ALIAS SQLite::SQLite3)
endif()

psched_library(psched_database USES psched_protocol SQLite3::SQLite3)

psched_library(psched_client SOURCES connection.cpp personal_daemon.cpp USES psched_protocol)

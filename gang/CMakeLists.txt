psched_library(psched_gang USES psched_config)

psched_library(psched_config USES fmt::fmt Boost::headers)
set_property(SOURCE version.cpp PROPERTY COMPILE_DEFINITIONS PSCHED_VERSION="${PROJECT_VERSION}")

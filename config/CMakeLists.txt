# The property is that of the target being built; see psched_link_statically().
set(header_only $<BOOL:$<TARGET_PROPERTY:PSCHED_FMT_HEADER_ONLY>>)
psched_library(psched_config USES $<IF:${header_only},fmt::fmt-header-only,fmt::fmt> Boost::headers)
set_property(SOURCE version.cpp PROPERTY COMPILE_DEFINITIONS PSCHED_VERSION="${PROJECT_VERSION}")

# A program that is linked statically compiles fmt in, and says so with this property.
psched_library(psched_config
               USES $<$<NOT:$<BOOL:$<TARGET_PROPERTY:PSCHED_OWN_FMT>>>:fmt::fmt> Boost::headers)
set_property(SOURCE version.cpp PROPERTY COMPILE_DEFINITIONS PSCHED_VERSION="${PROJECT_VERSION}")

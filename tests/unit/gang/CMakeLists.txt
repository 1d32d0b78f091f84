psched_unit_tests(gang psched_simulator)
set_target_properties(gang_test PROPERTIES UNITY_BUILD_BATCH_SIZE 0)

file(GLOB sources CONFIGURE_DEPENDS */*.cpp)
target_sources(gang_test PRIVATE ${sources})
target_include_directories(gang_test PRIVATE .)
